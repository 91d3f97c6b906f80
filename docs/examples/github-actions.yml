# SPDX-License-Identifier: GPL-2.0-or-later
# Copy this to .github/workflows/mana.yml in a kernel's repository, and set that repository's
# variable MANA_LAB_REPOSITORY to the OWNER/NAME of qemu-mana.
name: MANA drivers
on: pull_request
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    env:
      XDG_CACHE_HOME: /var/cache
    steps:
      # With git, the results name the commit of qemu-mana.
      - run: apt-get update && apt-get install --yes git
      - uses: actions/checkout@v4
        with:
          path: linux
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.MANA_LAB_REPOSITORY }}
          path: qemu-mana
      - uses: actions/cache@v4
        with:
          path: |
            /var/cache/mana-lab/ccache
            /var/cache/mana-lab/qemu-*
            /var/cache/mana-lab/sysroot-*
          key: mana-lab-${{ hashFiles('qemu-mana/scripts/**') }}
      - run: >-
          qemu-mana/scripts/mana-lab run --kernel linux --output results
          --page-size 4K --page-size 16K --page-size 64K --shard ${{ matrix.shard }}/3
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: mana-results-${{ matrix.shard }}
          path: results
