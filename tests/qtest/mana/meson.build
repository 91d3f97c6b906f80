# SPDX-License-Identifier: GPL-2.0-or-later

mana_qtest = executable('mana-test',
                        files('mana-test.c', 'driver.c', 'driver-eth.c', 'driver-rdma.c'),
                        include_directories: include_directories('..'),
                        dependencies: [qemuutil, qos])
