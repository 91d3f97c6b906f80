# SPDX-License-Identifier: GPL-2.0-or-later
# Add this to .gitlab-ci.yml in a kernel's repository, and put the URL of qemu-mana below.
mana-review:
  image: debian:12
  parallel: 3
  timeout: 2h
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "102"
    MANA_LAB_URL: https://example.org/qemu-mana.git
    XDG_CACHE_HOME: $CI_PROJECT_DIR/.cache
  cache:
    key: mana-lab
    paths: [.cache/mana-lab]
    when: always
  script:
    - apt-get update && apt-get install --yes ca-certificates git python3
    - git clone --depth 1 "$MANA_LAB_URL" /qemu-mana
    # A container cannot make the sandbox, so give this job no secret.
    - >-
      /qemu-mana/scripts/mana-lab review "$CI_MERGE_REQUEST_DIFF_BASE_SHA..HEAD" --trust
      --output results --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL"
  artifacts:
    when: always
    paths: [results/results.*]
    reports:
      junit: results/results.xml
