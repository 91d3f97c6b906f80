# SPDX-License-Identifier: GPL-2.0-or-later

mana_core_files += files(
  'bar.c',
  'canned_list.c',
  'fault_field.c',
  'fault_plan.c',
  'input.c',
  'migration.c',
  'nic.c',
  'service.c',
  'state.c',
)
