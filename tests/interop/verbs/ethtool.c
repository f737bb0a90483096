/*
 * Preloaded, it gives every interface mlx5's drop counters. Each grows with every reading: the
 * port's by 100, the ring's by 20, and one that has nothing to do with drops by 3.
 */
#define _GNU_SOURCE
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char names[][ETH_GSTRING_LEN] = {"rx_packets", "rx_out_of_buffer", "rx_discards_phy"};
static const int steps[] = {3, 20, 100};

int ioctl(int descriptor, unsigned long request, struct ifreq *argument)
{
    static int readings = 7;
    void *data = request == SIOCETHTOOL ? argument->ifr_data : NULL;
    struct ethtool_sset_info *sizes = data;
    struct ethtool_gstrings *strings = data;
    struct ethtool_stats *values = data;
    if (data && sizes->cmd == ETHTOOL_GSSET_INFO && sizes->sset_mask == 1 << ETH_SS_STATS) {
        sizes->data[0] = 3;
    } else if (data && strings->cmd == ETHTOOL_GSTRINGS && strings->string_set == ETH_SS_STATS) {
        memcpy(strings->data, names, sizeof names);
    } else if (data && values->cmd == ETHTOOL_GSTATS) {
        readings++;
        for (int at = 0; at < 3; at++)
            values->data[at] = readings * steps[at];
    } else {
        return syscall(SYS_ioctl, descriptor, request, argument);
    }
    return 0;
}
