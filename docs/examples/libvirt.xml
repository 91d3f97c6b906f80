<!-- SPDX-License-Identifier: GPL-2.0-or-later -->
<domain type='qemu' xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0'>
  <name>mana</name>
  <memory unit='GiB'>1</memory>
  <os>
    <type arch='x86_64' machine='q35'>hvm</type>
  </os>
  <features>
    <acpi/>
  </features>
  <devices>
    <emulator>/usr/bin/qemu-mana-x86_64</emulator>
    <disk type='file'>
      <source file='/srv/vm/disk.img'/>
      <target dev='vda' bus='virtio'/>
    </disk>
    <serial type='file'>
      <source path='/srv/vm/console.log'/>
    </serial>
    <controller type='usb' model='none'/>
    <memballoon model='none'/>
  </devices>
  <qemu:commandline>
    <qemu:arg value='-device'/>
    <qemu:arg value='pcie-root-port,id=mana-port,bus=pcie.0,addr=0x1c,chassis=200'/>
    <qemu:arg value='-netdev'/>
    <qemu:arg value='user,id=mana-net,restrict=on'/>
    <qemu:arg value='-device'/>
    <qemu:arg value='mana,bus=mana-port,netdev=mana-net'/>
  </qemu:commandline>
</domain>
