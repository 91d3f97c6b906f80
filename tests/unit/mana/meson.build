# SPDX-License-Identifier: GPL-2.0-or-later

if have_system
  mana_sanitizers = cc.get_supported_link_arguments('-fsanitize=address,undefined')
  mana_driver_dir = meson.project_source_root() / 'tests/qtest/mana'
  mana_unit_test = executable('test-mana',
    files('fake.c', 'frames.c', 'fuzz.c', 'test-channel.c', 'test-faults.c',
          'test-mana.c', 'test-memory.c', 'test-rdma.c', 'test-receive.c',
          'test-rings.c', 'test-send.c', 'test-timing.c'),
    mana_driver_dir / 'driver.c',
    mana_driver_dir / 'driver-eth.c',
    mana_driver_dir / 'driver-rdma.c',
    meson.project_source_root() / 'net/checksum.c',
    meson.project_source_root() / 'net/eth.c',
    mana_core_files, mana_rdma_files, genh,
    c_args: mana_sanitizers + ['-fno-sanitize-recover=all', '-O1', '-g1'],
    link_args: mana_sanitizers,
    dependencies: [qemuutil, migration, io, zlib])
  test('test-mana', mana_unit_test, args: ['--tap', '-k'], protocol: 'tap',
       timeout: 600, suite: ['unit'])
endif
