/* The card's cable and clock: packet sockets on the interface, and the kernel's timestamps. */
#include "standin.h"
#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <sys/socket.h>
#include <sys/un.h>

#define TAG_AT (2 * ETH_ALEN)

uint64_t ticks_at(struct timespec time)
{
    return (time.tv_sec * 1000000000ull + time.tv_nsec) / (1000000 / CLOCK_KHZ) & CLOCK_MASK;
}

int open_wire(bool listening)
{
    const char *interface = getenv("STANDIN_INTERFACE");
    struct sockaddr_ll address = {
        .sll_family = AF_PACKET,
        .sll_protocol = listening ? htons(ETH_P_ALL) : 0,
        .sll_ifindex = interface ? if_nametoindex(interface) : 0,
    };
    int wire = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0), on = 1, room = 64 << 20;
    if (wire < 0 || !address.sll_ifindex ||
        setsockopt(wire, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof room) ||
        setsockopt(wire, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on) ||
        setsockopt(wire, SOL_PACKET, PACKET_AUXDATA, &on, sizeof on) ||
        bind(wire, (struct sockaddr *)&address, sizeof address)) {
        perror("stand-in: no packet socket on $STANDIN_INTERFACE");
        abort();
    }
    return wire;
}

/* The path of a file in $STANDIN_CARD, valid until the next call; NULL without that folder. */
const char *card_file(const char *name)
{
    static char path[sizeof((struct sockaddr_un *)0)->sun_path];
    const char *folder = getenv("STANDIN_CARD");
    return folder && snprintf(path, sizeof path, "%s/%s", folder, name) > 0 ? path : NULL;
}

int open_native_wire(uint32_t qp)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char name[16];
    snprintf(name, sizeof name, "qp-%#x", qp);
    strcpy(address.sun_path, card_file(name));
    unlink(address.sun_path);
    int wire = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), on = 1;
    if (setsockopt(wire, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on) ||
        bind(wire, (struct sockaddr *)&address, sizeof address))
        abort();
    return wire;
}

/* The next frame as it was on the cable, with the tag that the kernel took out; or -1. */
ssize_t read_wire(int wire, uint8_t frame[MAX_FRAME], uint64_t *ticks)
{
    _Alignas(struct cmsghdr) char control[256];
    struct iovec room = {frame, MAX_FRAME - 4};
    struct msghdr message = {
        .msg_iov = &room, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    ssize_t length = recvmsg(wire, &message, MSG_DONTWAIT);
    if (length < 0)
        return length;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
        struct tpacket_auxdata *extra = (void *)CMSG_DATA(part);
        if (part->cmsg_level == SOL_SOCKET) {
            *ticks = ticks_at(*(struct timespec *)CMSG_DATA(part));
        } else if (extra->tp_status & TP_STATUS_VLAN_VALID) {
            uint16_t tag[2] = {htons(extra->tp_vlan_tpid), htons(extra->tp_vlan_tci)};
            memmove(frame + TAG_AT + sizeof tag, frame + TAG_AT, length - TAG_AT);
            memcpy(frame + TAG_AT, tag, sizeof tag);
            length += sizeof tag;
        }
    }
    return length;
}
