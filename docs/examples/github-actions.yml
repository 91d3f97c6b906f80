# SPDX-License-Identifier: GPL-2.0-or-later
# Copy this to .github/workflows/mana.yml in a kernel's repository, and put the OWNER/NAME of
# qemu-mana below. It cannot be a variable, since a pull request from a fork gets none.
name: MANA drivers
on: pull_request
permissions:
  contents: read
env:
  MANA_LAB_REPOSITORY: OWNER/qemu-mana
jobs:
  review:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    env:
      XDG_CACHE_HOME: /var/cache
    steps:
      # The cache is packed with zstd if that is there, so it has to be there before it is read.
      - run: apt-get update && apt-get install --yes ca-certificates git python3 zstd
      - uses: actions/checkout@v4
        with:
          path: linux
          fetch-depth: 102
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          repository: ${{ env.MANA_LAB_REPOSITORY }}
          path: qemu-mana
          persist-credentials: false
      - uses: actions/cache/restore@v4
        id: cache
        with:
          path: /var/cache/mana-lab
          key: mana-lab-${{ hashFiles('qemu-mana/scripts/**') }}
          restore-keys: mana-lab-
      # A container cannot make the sandbox, but is itself thrown away and holds no secret.
      - run: >-
          qemu-mana/scripts/mana-lab review HEAD --driver linux --trust --output results
          --shard ${{ matrix.shard }}/3
      # The plain action would save nothing after a patch has failed.
      - uses: actions/cache/save@v4
        if: always() && steps.cache.outputs.cache-hit != 'true'
        with:
          path: /var/cache/mana-lab
          key: ${{ steps.cache.outputs.cache-primary-key }}
      - if: always()
        run: cat results/results.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: mana-results-${{ matrix.shard }}
          path: results/results.*
  # This shows the findings on the diff. It may write, so it is kept apart from the patch's code.
  annotate:
    needs: review
    if: always()
    runs-on: ubuntu-latest
    permissions:
      contents: read
      security-events: write
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: mana-results-${{ matrix.shard }}
      - uses: github/codeql-action/upload-sarif@v3
        with:
          sarif_file: results.sarif
          category: mana-${{ matrix.shard }}
