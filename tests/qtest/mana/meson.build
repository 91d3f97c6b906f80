# SPDX-License-Identifier: GPL-2.0-or-later

subdir('samples/1')

mana_qtest = executable('mana-test',
                        files('bus.c', 'driver.c', 'driver-eth.c', 'driver-rdma.c',
                              'mana-test.c', 'test-migration.c', 'test-report.c'),
                        include_directories: include_directories('..'),
                        dependencies: [qemuutil, qos])
