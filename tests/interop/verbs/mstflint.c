/*
 * A stand-in for mstflint's cmtcr.so, for tests only. It opens no device. It enforces the order of
 * calls, and has the real mstflint's packing functions judge each mailbox.
 *
 *   STANDIN_LOG, STANDIN_CARD   as for the stand-in for libibverbs
 *   STANDIN_ORACLE              the path of mstflint's ccmdif.so
 *   STANDIN_HARDWARE_ID         what the card says it is (default 0x20d, a ConnectX-5)
 *   STANDIN_FAIL_COMMAND        refuse the Nth command
 *   STANDIN_LOCKDOWN            refuse to open the card
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define BAD_PARAMETER 0x204

struct card {
    bool unlocked;
    int commands;
};

/* What mstflint unpacks a mailbox to. */
struct sniffer {
    uint16_t function;
    uint8_t direction, attach, port;
    uint32_t qp;
};

#define note(...)                                     \
    do {                                              \
        FILE *log = fopen(getenv("STANDIN_LOG"), "a"); \
        fprintf(log, __VA_ARGS__);                    \
        fclose(log);                                  \
    } while (0)

static long setting(const char *name, long otherwise)
{
    return getenv(name) ? strtol(getenv(name), NULL, 0) : otherwise;
}

static const char *card_file(const char *format, unsigned number)
{
    static char path[256];
    int start = snprintf(path, sizeof path, "%s/", getenv("STANDIN_CARD"));
    snprintf(path + start, sizeof path - start, format, number);
    return path;
}

static bool qp_exists(uint32_t qp)
{
    int verbs = open(card_file("verbs", 0), O_RDONLY);
    bool held = verbs >= 0 && flock(verbs, LOCK_EX | LOCK_NB);
    close(verbs);
    return held && !access(card_file("qp-%#x", qp), F_OK);
}

struct card *mopen(const char *name)
{
    note("card open %s\n", name);
    errno = EPERM;
    return setting("STANDIN_LOCKDOWN", 0) ? NULL : calloc(1, sizeof(struct card));
}

int mclose(struct card *card)
{
    free(card);
    note("card close\n");
    return 0;
}

int mread4(struct card *card __attribute__((unused)), unsigned address, uint32_t *value)
{
    note("card read %#x\n", address);
    /* The upper half is the revision. */
    *value = 0x10000 | setting("STANDIN_HARDWARE_ID", 0x20d);
    return 4;
}

int mwrite4(struct card *card, unsigned address, uint32_t value)
{
    note("card write %#x %#x\n", address, value);
    card->unlocked = true;
    return 4;
}

int icmd_send_command(struct card *card, int opcode, void *data, int size, int skip_write)
{
    void *oracle = dlopen(getenv("STANDIN_ORACLE"), RTLD_NOW | RTLD_DEEPBIND);
    if (!oracle)
        abort();
    int (*size_of)(void) = dlsym(oracle, "connectib_icmd_set_port_sniffer_size");
    void (*pack)(const struct sniffer *, void *) = dlsym(oracle, "connectib_icmd_set_port_sniffer_pack");
    void (*unpack)(struct sniffer *, const void *) = dlsym(oracle, "connectib_icmd_set_port_sniffer_unpack");
    struct sniffer asked;
    uint8_t packed[64] = {0};
    unpack(&asked, data);
    pack(&asked, packed);
    if (size != size_of() || memcmp(packed, data, size) || skip_write || asked.function)
        note("violation: a mailbox that mstflint would not send\n");
    if (!card->unlocked)
        note("violation: a command under write protection\n");
    if (!qp_exists(asked.qp))
        note("violation: a command for a QP that does not exist\n");
    note("card command %#x attach=%u direction=%u port=%u qp=%#x\n", opcode, asked.attach,
         asked.direction, asked.port, asked.qp);
    if (++card->commands == setting("STANDIN_FAIL_COMMAND", 0))
        return BAD_PARAMETER;
    const char *attached = card_file("attached-%u", asked.direction);
    asked.attach ? close(creat(attached, 0600)) : unlink(attached);
    return 0;
}
