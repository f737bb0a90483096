#!/bin/sh
# Runs in a guest: exports /dev/ram0 over NVMe-oF on port 4420, and /dev/ram1 over SRP on port 5555.
#
#   targets.sh IMAGE    the folder that tests/lab/guest-image.sh prints
set -eu
while read -r module; do
    case $module in
        brd.ko) insmod "$1/storage/$module" rd_nr=2 rd_size=1024 ;;
        *) insmod "$1/storage/$module" ;;
    esac
done <"$1/storage-order"
mount -t configfs none /sys/kernel/config

cd /sys/kernel/config/nvmet
subsystem=subsystems/nqn.2024-01.org.example:disk
mkdir $subsystem $subsystem/namespaces/1 ports/1
echo 1 >$subsystem/attr_allow_any_host
printf /dev/ram0 >$subsystem/namespaces/1/device_path
echo 1 >$subsystem/namespaces/1/enable
echo rdma >ports/1/addr_trtype
echo ipv4 >ports/1/addr_adrfam
echo 10.77.0.2 >ports/1/addr_traddr
echo 4420 >ports/1/addr_trsvcid
ln -s "$PWD/$subsystem" ports/1/subsystems/

cd /sys/kernel/config/target
disk=$PWD/core/iblock_0/disk
mkdir -p "$disk" srpt
echo udev_path=/dev/ram1 >"$disk/control"
echo 1 >"$disk/enable"
echo 5555 >srpt/discovery_auth/rdma_cm_port
gid=0xfe80000000000000007700fffe000002
port=$PWD/srpt/$gid/$gid
acl=$port/acls/0x0000000000000000007700fffe000001
mkdir -p "$port/lun/lun_0"
ln -s "$disk" "$port/lun/lun_0/disk"
mkdir -p "$acl/lun_0"
ln -s "$port/lun/lun_0" "$acl/lun_0/lun"
echo 1 >"$port/enable"
