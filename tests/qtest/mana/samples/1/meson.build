# SPDX-License-Identifier: GPL-2.0-or-later

# What version 1 of each format looks like. These files never change.
foreach name : ['report.jsonl', 'state.jsonl', 'stream.xz', 'timeline.jsonl']
  configure_file(input: name, output: name, copy: true)
endforeach
