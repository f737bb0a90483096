#!/usr/bin/env bash
# Prints the folder that holds the guest's kernel and initramfs, and builds them on first use.
# The kernel is Debian's 6.12, which has FLUSH and ATOMIC WRITE; it is unpacked, not installed.
#
# In: LAB_CACHE   where images are kept (default ~/.cache/ibraw-lab)
# shellcheck source=tests/lab/common.sh
. "$(dirname "$0")/common.sh"
lab=$(realpath "$(dirname "$0")")
cache=${LAB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/ibraw-lab}
image=$cache/$(cat "$lab"/{guest-image.sh,guest-init.sh,guest.c} | sha256sum | cut -c1-16)

newest_kernel() {
    apt-cache pkgnames linux-image-6.12 | grep -E '^linux-image-6\.12\.[0-9]+\+[a-z0-9]+-amd64$' |
        sort -V | tail -n 1
}

# Copies modules, and those that they need, to a folder. Prints their names in the order of loading.
unpack_modules() {
    local folder=$1 module name
    shift
    mkdir -p "$folder"
    modprobe -d kernel -S "$version" --show-depends -a "$@" | awk '$1 == "insmod" && !seen[$2]++ {print $2}' |
        while read -r module; do
            name=$(basename "$module" .xz)
            xz -dcf "$module" >"$folder/$name"
            echo "$name"
        done
}

build() {
    local package version
    package=$(newest_kernel) || die "apt knows no linux-image-6.12 package: run apt-get update"
    version=${package#linux-image-}
    apt-get download "$package" >apt.log 2>&1 || die "cannot download $package: $(cat apt.log)"
    dpkg-deb -x "$package"_*.deb kernel
    [ -e kernel/lib ] || ln -s usr/lib kernel/lib
    depmod -b kernel "$version"

    mkdir -p root/{bin,host}
    cp "$(command -v busybox)" root/bin/
    install "$lab/guest-init.sh" root/init
    unpack_modules root/modules virtio_pci virtio_net 9pnet_virtio 9p crc32_generic rdma_rxe ib_umad \
        rdma_ucm 8021q >root/order
    # Only the storage tests load these, so they stay out of the initramfs.
    unpack_modules storage crc32c_generic crct10dif_generic crc64_rocksoft_generic configfs brd \
        nvmet-rdma target_core_iblock ib_srpt | grep -vxFf root/order >storage-order
    (cd root && find . | cpio -o -H newc --quiet) >initramfs.cpio
    mv "kernel/boot/vmlinuz-$version" vmlinuz
    cc -O2 -Wall -Wextra -Werror -pthread "$lab/guest.c" -o guest
    rm -rf kernel root apt.log ./*.deb
}

mkdir -p "$cache"
exec 9>"$cache/lock"
flock 9
if [ ! -d "$image" ]; then
    rm -rf "$cache/unfinished"
    mkdir "$cache/unfinished"
    (cd "$cache/unfinished"; build)
    mv "$cache/unfinished" "$image"
fi
echo "$image"
