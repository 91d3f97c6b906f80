# SPDX-License-Identifier: GPL-2.0-or-later

# The unit tests build these two lists again, on a fake host.
mana_core_files = files(
  'bar.c',
  'channel.c',
  'check.c',
  'cmd_eth.c',
  'cmd_gdma.c',
  'cmd_memory.c',
  'command.c',
  'config.c',
  'core.c',
  'dma.c',
  'doorbell.c',
  'eth_rx.c',
  'eth_tx.c',
  'event.c',
  'fault.c',
  'fault_plan.c',
  'fifo.c',
  'migration.c',
  'mr.c',
  'notify.c',
  'object.c',
  'packet.c',
  'page.c',
  'port.c',
  'region.c',
  'ring.c',
  'rules.c',
  'service.c',
  'state.c',
  'table.c',
  'timing.c',
  'tlb.c',
  'wq.c',
  'wq_object.c',
)
mana_rdma_files = files(
  'adapter.c',
  'cmd_rdma.c',
  'qp.c',
  'rdma_req.c',
  'rdma_resp.c',
  'rdma_state.c',
  'rdma_ud.c',
  'rdma_wire.c',
  'roce.c',
)

mana_ss = ss.source_set()
mana_ss.add(mana_core_files, files('netdev.c', 'pci.c', 'qom.c', 'sink.c'))
mana_ss.add(when: 'CONFIG_MANA_RDMA', if_true: [mana_rdma_files, zlib],
            if_false: files('rdma-stub.c'))
system_ss.add_all(when: 'CONFIG_MANA', if_true: mana_ss)
