/* ibraw-target: exposes queue pairs and memory on a RoCE device under test.
 *
 *   cc -O2 ibraw-target.c -o ibraw-target -libverbs -lrdmacm
 *   ./ibraw-target listen          serves `ibraw run --suite` and `ibraw load`
 *   ./ibraw-target --help
 *
 * It trusts the network: whoever reaches the port can use the memory that it hands out. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <inttypes.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char USAGE[] =
    "usage: ibraw-target [--device NAME] [COMMAND [NAME=VALUE]...]\n"
    "Further commands are read from standard input, one a line. Each is answered by a line that\n"
    "starts with `ok` or `error`; lines that start with `event` come at any time.\n\n"
    "  qp       a new QP with a region of its own; prints qpn, rkey, va and size\n"
    "             type=rc|uc|ud port=1 size=65536 fill=zero|count access=rwa qp-access=rwa\n"
    "             (r read, w write, a atomic, f flush, p persist) recv=16 recv-size=8192\n"
    "             repost=1 echo=0 qkey=0x11111111 quiet=0 (1 prints only completions that failed);\n"
    "             with peer=, also the settings of `pair`\n"
    "  pair     qpn= peer=ADDRESS peer-qpn= psn=0 (first expected) send-psn=0 mtu=1024 tclass=0\n"
    "             gid=INDEX (default: RoCE v2, the peer's family) rnr-timer=12 timeout=18 retry=7\n"
    "             rnr-retry= (default: as retry) reads=8 (own READs and atomics in flight)\n"
    "  listen   cm-port=7175, and settings of `qp` for the connections that it accepts. A REQ's\n"
    "             private data may hold more, parted by commas; type= there adds a second QP.\n"
    "             The REP's holds va (8 bytes), rkey, size, qpn and qkey (4 each), big-endian.\n"
    "             With control=1, SENDs on the connection are commands for the second QP, with\n"
    "             commas for spaces: pair, post, state, next, connect and disconnect.\n"
    "  connect  peer=ADDRESS cm-port=7175, and settings of `qp`; also prints the REP's private data\n"
    "  post     qpn= op=send|write|read|cmp-swap|fetch-add offset=0 len=8 va= rkey= imm= count=1\n"
    "             compare= swap= add= invalidate=RKEY solicited=0 fence=0; on a UD QP, peer= peer-qpn= qkey=\n"
    "  recv     qpn= count=1: posts receives\n"
    "  dump     qpn= offset=0 len=64: prints the region in hex\n"
    "  load     qpn= offset=0 data=HEX\n"
    "  state    qpn=\n"
    "  close    qpn=\n\n"
    "Example: ibraw-target qp type=rc peer=192.0.2.1 peer-qpn=0x11 psn=100\n";

static const char SETTINGS[] =
    " type port size fill access qp-access recv recv-size repost echo qkey qpn peer peer-qpn psn send-psn mtu"
    " tclass gid rnr-timer timeout retry cm-port op offset len va rkey imm count compare swap add data"
    " quiet rnr-retry reads control invalidate solicited fence ";

enum {
    MAX_ENDPOINTS = 4096, /* past this, the oldest that was accepted makes room */
    MAX_DISCONNECTED = 128, /* the same for those that are kept only for `dump` */
    MAX_UNREAD_EVENTS = 1 << 15, /* bytes, on one control connection */
    MAX_LINE = 1 << 16,
    MAX_BYTES = 1 << 30, /* of a region, and of a QP's receive buffers together */
    QUEUE_DEPTH = 256,
    MAX_COMPLETIONS = 16 * MAX_ENDPOINTS,
    OUTSTANDING_READS = 8,
    GRH_BYTES = 40,
    SHOWN_BYTES = 256,
    CM_PATIENCE_MS = 60000,
    ACCESS_FLUSH_GLOBAL = 1 << 8, /* older headers lack these two */
    ACCESS_FLUSH_PERSISTENT = 1 << 9,
};
/* The upper half of a work request's id is its endpoint's index. The lower is its purpose, plus the
 * index of the receive buffer that it uses or, if it was posted by a command, its number. */
enum purpose { RECEIVE = 1 << 16, ECHO = 2 << 16, POSTED = 3 << 16, SLOT_MASK = 0xffff };

struct endpoint {
    uint64_t serial; /* 0 while free */
    struct ibv_qp *qp;
    struct ibv_mr *region, *buffers;
    struct ibv_ah *routes[QUEUE_DEPTH + 1]; /* UD: one for each echo, the last for `post` */
    struct rdma_cm_id *id;
    struct endpoint *second;
    struct endpoint *controller; /* of a second QP that takes its commands from the first */
    char *events; /* only a controller has this: lines that `next` has not fetched */
    uint32_t command_slot; /* the receive buffer of a controller's command, which its answer reuses */
    uint32_t slots, slot_size, next_slot, qkey, port, posted;
    bool echo, repost, quiet, accepted, disconnected, awaits_event;
};

static struct endpoint endpoints[MAX_ENDPOINTS], *endpoints_end = endpoints; /* the rest were never used */
static struct endpoint *unfinished; /* in the making: closed if the step in hand refuses */
static struct endpoint *asking; /* the controller that is told why, if its command refuses */
static struct ibv_context *device;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_comp_channel *completions;
static struct rdma_event_channel *cm;
static const char *settings = "";
static jmp_buf recovery;
static char problem[256];

/* Abandons the command or connection in hand. */
__attribute__((format(printf, 1, 2), noreturn)) static void refuse(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    longjmp(recovery, 1);
}

/* Verbs calls give an error number; RDMA CM calls give -1 and set errno. */
static void check(int result, const char *what) {
    if (result) refuse("cannot %s: %s", what, strerror(result > 0 ? result : errno));
}

static void *need(void *made, const char *what) {
    check(made ? 0 : -1, what);
    return made;
}

/* ---- Settings ---- */

static void use_settings(const char *words) {
    settings = words;
    for (const char *word = words; *(word += strspn(word, " ")); word += strcspn(word, " ")) {
        char name[32];
        int length = strcspn(word, "= ");
        snprintf(name, sizeof name, " %.*s ", length, word);
        if (word[length] != '=' || !strstr(SETTINGS, name)) refuse("unknown setting%s(see --help)", name);
    }
}

/* The first value given for `name`. It lasts until the next call. */
static const char *text(const char *name, const char *fallback) {
    static char value[MAX_LINE];
    size_t length = strlen(name);
    for (const char *word = settings; *(word += strspn(word, " ")); word += strcspn(word, " ")) {
        if (strncmp(word, name, length) || word[length] != '=') continue;
        snprintf(value, sizeof value, "%.*s", (int)strcspn(word + length + 1, " "), word + length + 1);
        return value;
    }
    return fallback;
}

static const char *required(const char *name) {
    const char *value = text(name, NULL);
    if (!value) refuse("%s= is missing", name);
    return value;
}

static uint64_t number(const char *name, uint64_t fallback, uint64_t most) {
    const char *value = text(name, NULL);
    if (!value) return fallback;
    char *end;
    errno = 0;
    uint64_t parsed = strtoull(value, &end, strncmp(value, "0x", 2) ? 10 : 16);
    if (errno || *end || end == value || *value == '-' || parsed > most)
        refuse("%s= takes a number from 0 to %" PRIu64, name, most);
    return parsed;
}

/* The position of the setting's value among `choices`; the first is the default. */
static int choice(const char *name, const char *const *choices) {
    const char *value = text(name, choices[0]);
    for (int index = 0; choices[index]; index++)
        if (!strcmp(value, choices[index])) return index;
    refuse("unknown value of %s= (see --help)", name);
}

static int access_flags(const char *name) {
    int flags = 0;
    for (const char *letter = text(name, "rwa"); *letter; letter++) {
        if (*letter == 'r') flags |= IBV_ACCESS_REMOTE_READ;
        else if (*letter == 'w') flags |= IBV_ACCESS_REMOTE_WRITE;
        else if (*letter == 'a') flags |= IBV_ACCESS_REMOTE_ATOMIC;
        else if (*letter == 'f') flags |= ACCESS_FLUSH_GLOBAL;
        else if (*letter == 'p') flags |= ACCESS_FLUSH_PERSISTENT;
        else refuse("%s= takes the letters r, w, a, f and p", name);
    }
    return flags;
}

/* An IPv4 peer comes back mapped into IPv6, as in a GID. */
static struct in6_addr peer_address(void) {
    struct in6_addr address = {.s6_addr = {[10] = 0xff, 0xff}};
    const char *peer = required("peer");
    if (inet_pton(AF_INET, peer, address.s6_addr + 12) != 1 && inet_pton(AF_INET6, peer, &address) != 1)
        refuse("peer= takes an IPv4 or IPv6 address");
    return address;
}

static int gid_towards(const struct in6_addr *peer, uint32_t port) {
    if (text("gid", NULL)) return number("gid", 0, 255);
    for (int index = 0; index < 256; index++) {
        struct ibv_gid_entry entry;
        struct in6_addr own;
        if (ibv_query_gid_ex(device, port, index, &entry, 0) || entry.gid_type != IBV_GID_TYPE_ROCE_V2) continue;
        memcpy(&own, entry.gid.raw, sizeof own);
        if (IN6_IS_ADDR_V4MAPPED(&own) == IN6_IS_ADDR_V4MAPPED(peer) &&
            IN6_IS_ADDR_LINKLOCAL(&own) == IN6_IS_ADDR_LINKLOCAL(peer))
            return index;
    }
    refuse("the port has no RoCE v2 address of the peer's family: add one, or give gid=");
}

static struct ibv_ah_attr route_to_peer(uint32_t port) {
    struct in6_addr peer = peer_address();
    struct ibv_ah_attr route = {.is_global = 1, .port_num = port};
    route.grh.sgid_index = gid_towards(&peer, port);
    route.grh.hop_limit = 64;
    route.grh.traffic_class = number("tclass", 0, 255);
    memcpy(route.grh.dgid.raw, &peer, sizeof peer);
    return route;
}

/* ---- Endpoints: a QP, its region and its receive buffers ---- */

static struct ibv_mr *map_memory(size_t size, int access) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(memory == MAP_FAILED ? -1 : 0, "allocate memory");
    struct ibv_mr *mr = ibv_reg_mr(pd, memory, size, IBV_ACCESS_LOCAL_WRITE | access);
    if (!mr) munmap(memory, size);
    return need(mr, "register memory (see ulimit -l)");
}

static void unmap_memory(struct ibv_mr *mr) {
    if (!mr) return;
    struct ibv_mr mapped = *mr;
    ibv_dereg_mr(mr);
    munmap(mapped.addr, mapped.length);
}

static void close_endpoint(struct endpoint *endpoint) {
    if (!endpoint || !endpoint->serial) return;
    for (struct endpoint *other = endpoints; other < endpoints_end; other++)
        if (other->second == endpoint) other->second = NULL;
    if (endpoint->id) rdma_disconnect(endpoint->id);
    if (endpoint->qp) ibv_destroy_qp(endpoint->qp);
    if (endpoint->id) endpoint->id->qp = NULL, rdma_destroy_id(endpoint->id);
    for (int slot = 0; slot <= QUEUE_DEPTH; slot++)
        if (endpoint->routes[slot]) ibv_destroy_ah(endpoint->routes[slot]);
    unmap_memory(endpoint->region);
    unmap_memory(endpoint->buffers);
    close_endpoint(endpoint->second);
    free(endpoint->events);
    *endpoint = (struct endpoint){0};
}

static struct endpoint *older(struct endpoint *one, struct endpoint *other) {
    return one && one->serial < other->serial ? one : other;
}

static struct endpoint *free_endpoint(void) {
    static uint64_t serial;
    struct endpoint *chosen = NULL, *oldest_accepted = NULL, *oldest_disconnected = NULL;
    int disconnected = 0;
    for (struct endpoint *each = endpoints; each < endpoints_end; each++) {
        if (!each->serial) chosen = each;
        if (each->accepted) oldest_accepted = older(oldest_accepted, each);
        if (each->accepted && each->disconnected) oldest_disconnected = older(oldest_disconnected, each), disconnected++;
    }
    if (disconnected >= MAX_DISCONNECTED) chosen = oldest_disconnected;
    if (!chosen && endpoints_end < endpoints + MAX_ENDPOINTS) chosen = endpoints_end++;
    if (!chosen) chosen = oldest_disconnected ? oldest_disconnected : oldest_accepted;
    if (!chosen) refuse("the limit is %d QPs: close some", MAX_ENDPOINTS);
    close_endpoint(chosen);
    chosen->serial = ++serial;
    return chosen;
}

static struct endpoint *named_endpoint(void) {
    required("qpn");
    uint32_t qpn = number("qpn", 0, 0xffffff);
    for (struct endpoint *each = endpoints; each < endpoints_end; each++)
        if (each->qp && each->qp->qp_num == qpn) return each;
    refuse("there is no such QP");
}

static uint64_t work_id(const struct endpoint *endpoint, enum purpose purpose, uint32_t slot) {
    return (uint64_t)(endpoint - endpoints) << 32 | purpose | (slot & SLOT_MASK);
}

static struct ibv_sge slot_buffer(const struct endpoint *endpoint, uint32_t slot) {
    uintptr_t address = (uintptr_t)endpoint->buffers->addr + (size_t)slot * endpoint->slot_size;
    return (struct ibv_sge){address, endpoint->slot_size, endpoint->buffers->lkey};
}

static void post_receive(struct endpoint *endpoint, uint32_t slot) {
    struct ibv_sge buffer = slot_buffer(endpoint, slot);
    struct ibv_recv_wr request = {.wr_id = work_id(endpoint, RECEIVE, slot), .sg_list = &buffer, .num_sge = 1}, *bad;
    check(ibv_post_recv(endpoint->qp, &request, &bad), "post a receive");
}

static void post_receives(struct endpoint *endpoint, uint32_t count) {
    while (count--) post_receive(endpoint, endpoint->next_slot++ % endpoint->slots);
}

static enum ibv_qp_type chosen_type(void) {
    static const enum ibv_qp_type types[] = {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD};
    return types[choice("type", (const char *[]){"rc", "uc", "ud", NULL})];
}

static void start_qp(struct endpoint *endpoint, bool datagram) {
    struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .port_num = endpoint->port, .qkey = endpoint->qkey};
    attr.qp_access_flags = access_flags("qp-access");
    int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | (datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
    check(ibv_modify_qp(endpoint->qp, &attr, mask), "move the QP to INIT");
    if (!datagram) return;
    attr.qp_state = IBV_QPS_RTR;
    check(ibv_modify_qp(endpoint->qp, &attr, IBV_QP_STATE), "move the QP to RTR");
    attr.qp_state = IBV_QPS_RTS;
    attr.sq_psn = number("send-psn", 0, 0xffffff);
    check(ibv_modify_qp(endpoint->qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN), "move the QP to RTS");
}

static void open_endpoint(struct endpoint *endpoint, enum ibv_qp_type type, uint32_t port) {
    uint32_t receives = number("recv", 16, QUEUE_DEPTH);
    endpoint->port = port;
    endpoint->echo = number("echo", 0, 1);
    endpoint->repost = number("repost", 1, 1);
    endpoint->quiet = number("quiet", 0, 1);
    endpoint->qkey = number("qkey", 0x11111111, UINT32_MAX);
    endpoint->slots = receives > 16 ? receives : 16;
    endpoint->slot_size = number("recv-size", 8192, MAX_BYTES / endpoint->slots) + (type == IBV_QPT_UD) * GRH_BYTES;
    endpoint->buffers = map_memory((size_t)endpoint->slots * endpoint->slot_size, 0);
    endpoint->region = map_memory(number("size", 65536, MAX_BYTES), access_flags("access"));
    if (choice("fill", (const char *[]){"zero", "count", NULL}))
        for (size_t at = 0; at < endpoint->region->length; at++) ((uint8_t *)endpoint->region->addr)[at] = at;

    struct ibv_qp_init_attr attr = {.send_cq = cq, .recv_cq = cq, .qp_type = type, .sq_sig_all = 1};
    attr.cap = (struct ibv_qp_cap){QUEUE_DEPTH, endpoint->slots, 1, 1, 0};
    if (endpoint->id) {
        check(rdma_create_qp(endpoint->id, pd, &attr), "create the QP");
        endpoint->qp = endpoint->id->qp;
    } else {
        endpoint->qp = need(ibv_create_qp(pd, &attr), "create the QP");
        start_qp(endpoint, type == IBV_QPT_UD);
    }
    post_receives(endpoint, receives);
}

/* `attr` holds the peer; the settings give the rest. */
static void pair_qp(struct ibv_qp *qp, struct ibv_qp_attr attr) {
    if (qp->qp_type == IBV_QPT_UD) return;
    bool reliable = qp->qp_type == IBV_QPT_RC;
    attr.rq_psn = number("psn", attr.rq_psn, 0xffffff);
    attr.sq_psn = number("send-psn", attr.sq_psn, 0xffffff);
    attr.min_rnr_timer = number("rnr-timer", 12, 31);
    attr.timeout = number("timeout", 18, 31);
    attr.retry_cnt = number("retry", 7, 7);
    attr.rnr_retry = number("rnr-retry", attr.retry_cnt, 7);
    attr.max_rd_atomic = number("reads", OUTSTANDING_READS, 255);
    attr.max_dest_rd_atomic = OUTSTANDING_READS;
    if (text("mtu", NULL))
        attr.path_mtu = IBV_MTU_256 + choice("mtu", (const char *[]){"256", "512", "1024", "2048", "4096", NULL});
    attr.qp_state = IBV_QPS_RTR;
    int mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    if (reliable) mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    check(ibv_modify_qp(qp, &attr, mask), "move the QP to RTR (does the peer answer ARP?)");
    attr.qp_state = IBV_QPS_RTS;
    mask = IBV_QP_STATE | IBV_QP_SQ_PSN;
    if (reliable) mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    check(ibv_modify_qp(qp, &attr, mask), "move the QP to RTS");
}

static void pair_with_peer(struct endpoint *endpoint) {
    required("peer-qpn");
    struct ibv_qp_attr attr = {.path_mtu = IBV_MTU_1024, .ah_attr = route_to_peer(endpoint->port)};
    attr.dest_qp_num = number("peer-qpn", 0, 0xffffff);
    pair_qp(endpoint->qp, attr);
}

static void print_endpoint(const char *start, const struct endpoint *endpoint) {
    printf("%s qpn=0x%x rkey=0x%x va=0x%" PRIxPTR " size=%zu", start, endpoint->qp->qp_num, endpoint->region->rkey,
           (uintptr_t)endpoint->region->addr, endpoint->region->length);
}

static void print_hex(const char *name, const uint8_t *bytes, size_t length) {
    printf(" %s=", name);
    while (length--) printf("%02x", *bytes++);
}

/* ---- Completions ---- */

static void echo(struct endpoint *endpoint, struct ibv_wc *done, uint32_t slot, uint32_t skipped) {
    struct ibv_sge buffer = slot_buffer(endpoint, slot);
    struct ibv_send_wr request = {.wr_id = work_id(endpoint, ECHO, slot), .sg_list = &buffer}, *bad;
    request.imm_data = done->imm_data;
    request.opcode = done->wc_flags & IBV_WC_WITH_IMM ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
    if (endpoint->qp->qp_type == IBV_QPT_UD) {
        if (endpoint->routes[slot]) ibv_destroy_ah(endpoint->routes[slot]);
        endpoint->routes[slot] = ibv_create_ah_from_wc(pd, done, (void *)(uintptr_t)buffer.addr, endpoint->port);
        request.wr.ud.ah = need(endpoint->routes[slot], "address the echo");
        request.wr.ud.remote_qpn = done->src_qp;
        request.wr.ud.remote_qkey = endpoint->qkey;
    }
    buffer.addr += skipped;
    /* A WRITE with immediate leaves the buffer empty, so only the immediate goes back. */
    buffer.length = done->opcode == IBV_WC_RECV ? done->byte_len - skipped : 0;
    request.num_sge = buffer.length > 0;
    check(ibv_post_send(endpoint->qp, &request, &bad), "post the echo");
}

/* Sends a controller's answer. It is an echo in all but its text. */
__attribute__((format(printf, 2, 3))) static void answer(struct endpoint *controller, const char *format, ...) {
    struct ibv_sge buffer = slot_buffer(controller, controller->command_slot);
    struct ibv_send_wr request = {.sg_list = &buffer, .num_sge = 1, .opcode = IBV_WR_SEND}, *bad;
    char *start = (char *)(uintptr_t)buffer.addr;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(start, buffer.length, format, arguments);
    va_end(arguments);
    buffer.length = strnlen(start, buffer.length);
    request.wr_id = work_id(controller, ECHO, controller->command_slot);
    check(ibv_post_send(controller->qp, &request, &bad), "post the answer");
}

/* Answers a `next` that is waiting, if there is an event for it. */
static void hand_over_event(struct endpoint *controller) {
    char *events = controller->events, *end = strchr(events, '\n');
    if (!controller->awaits_event || !end) return;
    controller->awaits_event = false;
    answer(controller, "%.*s", (int)(end - events), events);
    memmove(events, end + 1, strlen(end));
}

/* Queues an event of a controlled QP, in lower case. */
__attribute__((format(printf, 2, 3))) static void report(struct endpoint *controller, const char *format, ...) {
    char event[sizeof problem + 16];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(event, sizeof event, format, arguments);
    va_end(arguments);
    for (char *letter = event; *letter; letter++) *letter = tolower(*letter);
    if (strlen(controller->events) + strlen(event) + 2 > MAX_UNREAD_EVENTS)
        refuse("the unread events are past the limit of %d bytes: fetch them with `next`", MAX_UNREAD_EVENTS);
    strcat(strcat(controller->events, event), "\n");
    hand_over_event(controller);
}

/* The name as one word. It lasts until the next call. */
static const char *status_name(enum ibv_wc_status status) {
    static char name[64];
    snprintf(name, sizeof name, "%s", ibv_wc_status_str(status));
    for (char *blank = name; (blank = strchr(blank, ' '));) *blank = '-';
    return name;
}

static void print_completion(struct endpoint *endpoint, struct ibv_wc *done, uint32_t purpose, uint32_t skipped) {
    uint32_t slot = done->wr_id & SLOT_MASK;
    printf("event=%s qpn=0x%x status=%s", purpose == RECEIVE ? "received" : purpose == ECHO ? "echoed" : "completed",
           done->qp_num, status_name(done->status));
    if (purpose == RECEIVE && !done->status) {
        uint32_t length = done->byte_len - skipped;
        printf(" len=%u", length);
        if (skipped) printf(" peer-qpn=0x%x", done->src_qp);
        if (done->wc_flags & IBV_WC_WITH_IMM) printf(" imm=0x%x", ntohl(done->imm_data));
        if (done->opcode == IBV_WC_RECV)
            print_hex("data", (uint8_t *)(uintptr_t)slot_buffer(endpoint, slot).addr + skipped,
                      length < SHOWN_BYTES ? length : SHOWN_BYTES);
    }
    putchar('\n');
}

static void obey(struct endpoint *controller, uint32_t slot, uint32_t length);

static void complete(struct ibv_wc *done) {
    struct endpoint *endpoint = &endpoints[done->wr_id >> 32];
    uint32_t slot = done->wr_id & SLOT_MASK, purpose = (uint32_t)done->wr_id - slot;
    if (!endpoint->qp || endpoint->qp->qp_num != done->qp_num) return;
    if (done->status == IBV_WC_WR_FLUSH_ERR && purpose != POSTED) return;
    uint32_t skipped = endpoint->qp->qp_type == IBV_QPT_UD ? GRH_BYTES : 0;
    bool received = purpose == RECEIVE && !done->status;
    if (done->status || !(endpoint->quiet || endpoint->events)) print_completion(endpoint, done, purpose, skipped);
    if (purpose == POSTED && endpoint->controller)
        report(endpoint->controller, "id=%u,status=%s", slot, status_name(done->status));
    else if (received && endpoint->events) obey(endpoint, slot, done->opcode == IBV_WC_RECV ? done->byte_len : 0);
    else if (received && endpoint->echo) echo(endpoint, done, slot, skipped);
    else if (purpose != POSTED && !done->status && endpoint->repost) post_receive(endpoint, slot);
}

static void drain_completions(void) {
    struct ibv_cq *signalled;
    void *context;
    while (!ibv_get_cq_event(completions, &signalled, &context)) ibv_ack_cq_events(signalled, 1);
    ibv_req_notify_cq(cq, 0);
    for (struct ibv_wc done; ibv_poll_cq(cq, 1, &done) > 0;) complete(&done);
}

/* ---- RDMA CM ---- */

static const struct rdma_conn_param CONNECTION = {
    .responder_resources = OUTSTANDING_READS, .initiator_depth = OUTSTANDING_READS,
    .retry_count = 7, .rnr_retry_count = 7};

/* A second QP takes the connection's path and, unless the settings differ, its peer QP and PSNs. */
static void pair_second(struct endpoint *first) {
    struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RTS}, path = {.qp_state = IBV_QPS_RTR};
    int mask;
    check(rdma_init_qp_attr(first->id, &attr, &mask), "read the connection's PSN");
    check(rdma_init_qp_attr(first->id, &path, &mask), "read the connection's path");
    path.sq_psn = attr.sq_psn;
    path.dest_qp_num = number("peer-qpn", path.dest_qp_num, 0xffffff);
    pair_qp(first->second->qp, path);
}

static struct endpoint *open_second(struct endpoint *first) {
    struct endpoint *second = first->second = free_endpoint();
    open_endpoint(second, chosen_type(), first->port);
    if (!number("control", 0, 1)) return pair_second(first), second;
    /* With a UD QP, commands could aim frames at a third party. */
    if (second->qp->qp_type == IBV_QPT_UD) refuse("control=1 needs type=rc or type=uc");
    first->events = need(calloc(MAX_UNREAD_EVENTS, 1), "allocate memory");
    second->controller = first;
    return second;
}

/* Makes text from the network printable, and turns its commas into spaces. */
static void sanitise(char *words) {
    for (char *letter = words; *letter; letter++)
        *letter = *letter == ',' ? ' ' : *letter < ' ' || *letter > '~' ? '?' : *letter;
}

static void accept_request(struct rdma_cm_id *id, const char *requested, struct rdma_conn_param asked) {
    static char merged[2 * MAX_LINE];
    const char *defaults = id->context;
    struct endpoint *endpoint = id->context = unfinished = free_endpoint();
    endpoint->id = id;
    if (id->verbs != device) refuse("a request came through another device: give --device");
    snprintf(merged, sizeof merged, "%s %s", requested, defaults);
    use_settings(merged);
    open_endpoint(endpoint, IBV_QPT_RC, id->port_num);
    struct endpoint *offered = text("type", NULL) || number("control", 0, 1) ? open_second(endpoint) : endpoint;
    struct ibv_qp_attr timer = {.min_rnr_timer = number("rnr-timer", 12, 31)};
    uint64_t va = (uintptr_t)offered->region->addr;
    uint32_t offer[] = {htonl(va >> 32), htonl(va), htonl(offered->region->rkey),
                        htonl(offered->region->length), htonl(offered->qp->qp_num), htonl(offered->qkey)};
    struct rdma_conn_param reply = CONNECTION;
    if (asked.responder_resources < OUTSTANDING_READS) reply.responder_resources = asked.responder_resources;
    if (asked.initiator_depth < OUTSTANDING_READS) reply.initiator_depth = asked.initiator_depth;
    reply.private_data = offer;
    reply.private_data_len = sizeof offer;
    check(rdma_accept(id, &reply), "accept");
    /* The RDMA CM leaves the RNR wait at its longest, 655 ms. */
    check(ibv_modify_qp(endpoint->qp, &timer, IBV_QP_MIN_RNR_TIMER), "set the RNR timer");
    endpoint->accepted = true;
    print_endpoint("event=accepted", offered);
    putchar('\n');
}

static void report_cm_event(struct endpoint *controller, const struct rdma_cm_event *event) {
    if (event->event == RDMA_CM_EVENT_ESTABLISHED) report(controller, "established");
    else if (event->event == RDMA_CM_EVENT_DISCONNECTED) report(controller, "disconnected");
    else if (event->event == RDMA_CM_EVENT_REJECTED) report(controller, "rejected,reason=%d", event->status);
    else if (event->event != RDMA_CM_EVENT_TIMEWAIT_EXIT) report(controller, "error,%s", rdma_event_str(event->event));
}

static void handle_cm_event(void) {
    struct rdma_cm_event *pending;
    if (rdma_get_cm_event(cm, &pending)) return;
    struct rdma_cm_event event = *pending;
    char requested[256] = "";
    if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST && event.param.conn.private_data)
        memcpy(requested, event.param.conn.private_data, event.param.conn.private_data_len);
    sanitise(requested);
    rdma_ack_cm_event(pending);
    if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) return accept_request(event.id, requested, event.param.conn);
    for (struct endpoint *each = endpoints; each < endpoints_end; each++) {
        if (each->id != event.id) continue;
        bool established = event.event == RDMA_CM_EVENT_ESTABLISHED;
        printf("event=%s qpn=0x%x\n", established ? "established" : "disconnected", each->qp->qp_num);
        /* Answering a DREQ is enough: the memory stays for `dump` until its place is needed. */
        if (!established) rdma_disconnect(each->id), each->disconnected = true;
        /* With its controller gone, a QP could go on sending for ever. */
        if (!established && each->events) close_endpoint(each->second);
        if (each->controller) report_cm_event(each->controller, &event);
    }
}

static struct sockaddr_storage cm_address(struct in6_addr address) {
    struct sockaddr_storage storage = {0};
    uint16_t port = htons(number("cm-port", 7175, 65535));
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = port, .sin_addr = {address.s6_addr32[3]}};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = port, .sin6_addr = address};
    if (IN6_IS_ADDR_V4MAPPED(&address)) memcpy(&storage, &v4, sizeof v4);
    else memcpy(&storage, &v6, sizeof v6);
    return storage;
}

/* ---- Commands ---- */

static void command_listen(void) {
    struct sockaddr_storage any = cm_address(in6addr_any);
    struct rdma_cm_id *id;
    check(rdma_create_id(cm, &id, strdup(settings), RDMA_PS_TCP), "create a CM id");
    check(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &(int){0}, sizeof(int)), "listen on IPv4 too");
    check(rdma_bind_addr(id, (void *)&any), "bind the CM port");
    check(rdma_listen(id, MAX_ENDPOINTS), "listen");
    printf("ok cm-port=%u", ntohs(rdma_get_src_port(id)));
}

/* An endpoint that is ready to connect. Its id has no channel, so each call on it blocks until it
 * is moved to the common one. */
static struct endpoint *open_towards(struct sockaddr_storage peer) {
    struct endpoint *endpoint = unfinished = free_endpoint();
    check(rdma_create_id(NULL, &endpoint->id, endpoint, RDMA_PS_TCP), "create a CM id");
    uint8_t timeout = number("timeout", 0, 31);
    if (text("timeout", NULL))
        check(rdma_set_option(endpoint->id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1), "set the timeout");
    check(rdma_resolve_addr(endpoint->id, NULL, (void *)&peer, CM_PATIENCE_MS), "resolve the peer's address");
    check(rdma_resolve_route(endpoint->id, CM_PATIENCE_MS), "resolve the route");
    if (endpoint->id->verbs != device) refuse("the peer is behind another device: give --device");
    open_endpoint(endpoint, IBV_QPT_RC, endpoint->id->port_num);
    return endpoint;
}

static void command_connect(void) {
    struct rdma_conn_param request = CONNECTION;
    struct endpoint *endpoint = open_towards(cm_address(peer_address()));
    check(rdma_connect(endpoint->id, &request), "connect");
    const struct rdma_conn_param *reply = &endpoint->id->event->param.conn;
    print_endpoint("ok", endpoint);
    print_hex("private", reply->private_data, reply->private_data_len);
    rdma_migrate_id(endpoint->id, cm);
}

static void command_qp(void) {
    struct endpoint *endpoint = unfinished = free_endpoint();
    open_endpoint(endpoint, chosen_type(), number("port", 1, 255));
    if (text("peer", NULL) && endpoint->qp->qp_type != IBV_QPT_UD) pair_with_peer(endpoint);
    print_endpoint("ok", endpoint);
}

static uint8_t *region_span(const struct endpoint *endpoint, size_t length) {
    if (length > endpoint->region->length) refuse("the region has only %zu bytes", endpoint->region->length);
    return (uint8_t *)endpoint->region->addr + number("offset", 0, endpoint->region->length - length);
}

static void aim_request(struct endpoint *endpoint, struct ibv_send_wr *request) {
    uint64_t va = number("va", 0, UINT64_MAX), rkey = number("rkey", 0, UINT32_MAX);
    if (endpoint->qp->qp_type == IBV_QPT_UD) {
        struct ibv_ah_attr route = route_to_peer(endpoint->port);
        struct ibv_ah **kept = &endpoint->routes[QUEUE_DEPTH];
        if (*kept) ibv_destroy_ah(*kept);
        *kept = ibv_create_ah(pd, &route);
        request->wr.ud.ah = need(*kept, "address the peer");
        request->wr.ud.remote_qpn = number("peer-qpn", 0, 0xffffff);
        request->wr.ud.remote_qkey = number("qkey", endpoint->qkey, UINT32_MAX);
    } else if (request->opcode == IBV_WR_ATOMIC_CMP_AND_SWP || request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
        request->wr.atomic.remote_addr = va;
        request->wr.atomic.rkey = rkey;
        request->wr.atomic.compare_add = number("compare", number("add", 0, UINT64_MAX), UINT64_MAX);
        request->wr.atomic.swap = number("swap", 0, UINT64_MAX);
    } else {
        request->wr.rdma.remote_addr = va;
        request->wr.rdma.rkey = rkey;
    }
}

static void post_requests(struct endpoint *endpoint) {
    bool immediate = text("imm", NULL);
    const enum ibv_wr_opcode opcodes[] = {
        immediate ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND, immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE,
        IBV_WR_RDMA_READ, IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD};
    uint32_t length = number("len", 8, MAX_BYTES);
    struct ibv_sge span = {(uintptr_t)region_span(endpoint, length), length, endpoint->region->lkey};
    struct ibv_send_wr request = {.sg_list = &span, .num_sge = length > 0}, *bad;
    request.opcode = opcodes[choice("op", (const char *[]){"send", "write", "read", "cmp-swap", "fetch-add", NULL})];
    request.imm_data = htonl(number("imm", 0, UINT32_MAX));
    if (text("invalidate", NULL)) {
        if (request.opcode != IBV_WR_SEND) refuse("invalidate= goes only with op=send, and without imm=");
        request.opcode = IBV_WR_SEND_WITH_INV;
        request.invalidate_rkey = number("invalidate", 0, UINT32_MAX);
    }
    request.send_flags = number("solicited", 0, 1) * IBV_SEND_SOLICITED | number("fence", 0, 1) * IBV_SEND_FENCE;
    aim_request(endpoint, &request);
    for (int left = number("count", 1, QUEUE_DEPTH); left > 0; left--, endpoint->posted++) {
        request.wr_id = work_id(endpoint, POSTED, endpoint->posted + 1);
        check(ibv_post_send(endpoint->qp, &request, &bad), "post the request");
    }
}

static void command_dump(void) {
    size_t length = number("len", 64, MAX_BYTES);
    const uint8_t *span = region_span(named_endpoint(), length);
    printf("ok");
    print_hex("data", span, length);
}

static void command_load(void) {
    size_t digits = strlen(required("data"));
    uint8_t *span = region_span(named_endpoint(), digits / 2);
    const char *data = required("data");
    if (digits % 2 || strspn(data, "0123456789abcdefABCDEF") != digits) refuse("data= takes pairs of hex digits");
    for (; *data; data += 2) *span++ = strtoul((char[]){data[0], data[1], 0}, NULL, 16);
    printf("ok");
}

static const char *state_name(const struct endpoint *endpoint) {
    static const char *const names[] = {"reset", "init", "rtr", "rts", "sqd", "sqe", "error", "unknown"};
    struct ibv_qp_attr attr;
    struct ibv_qp_init_attr unused;
    check(ibv_query_qp(endpoint->qp, &attr, IBV_QP_STATE, &unused), "query the QP");
    return names[attr.qp_state & 7];
}

static void run_command(char *line) {
    for (char *blank = line; (blank = strpbrk(blank, "\t\r"));) *blank = ' ';
    line += strspn(line, " ");
    const char *name = strsep(&line, " ");
    if (!*name) return;
    use_settings(line ? line : "");
    if (!strcmp(name, "qp")) command_qp();
    else if (!strcmp(name, "listen")) command_listen();
    else if (!strcmp(name, "connect")) command_connect();
    else if (!strcmp(name, "post")) post_requests(named_endpoint()), printf("ok");
    else if (!strcmp(name, "dump")) command_dump();
    else if (!strcmp(name, "load")) command_load();
    else if (!strcmp(name, "state")) printf("ok state=%s", state_name(named_endpoint()));
    else if (!strcmp(name, "pair")) pair_with_peer(named_endpoint()), printf("ok");
    else if (!strcmp(name, "recv")) post_receives(named_endpoint(), number("count", 1, QUEUE_DEPTH)), printf("ok");
    else if (!strcmp(name, "close")) close_endpoint(named_endpoint()), printf("ok");
    else refuse("unknown command %.32s (see --help)", name);
    putchar('\n');
}

/* ---- Commands over a control connection, for the suite's requester cases ---- */

/* Replaces the second QP by one that connects back to the controller's peer. It has no answer, which
 * could cross the REQ: what comes of it is an event. */
static void connect_back(struct endpoint *controller) {
    struct rdma_conn_param request = CONNECTION;
    struct sockaddr_storage peer = controller->id->route.addr.dst_storage;
    /* The port has the same place in the addresses of both IP versions. */
    ((struct sockaddr_in *)&peer)->sin_port = htons(number("cm-port", 7175, 65535));
    close_endpoint(controller->second);
    struct endpoint *second = controller->second = open_towards(peer);
    second->controller = controller;
    check(rdma_migrate_id(second->id, cm), "watch the connection");
    check(rdma_connect(second->id, &request), "connect");
    unfinished = NULL;
    post_receive(controller, controller->command_slot);
}

static void run_control_command(struct endpoint *controller, const char *name) {
    struct endpoint *second = controller->second;
    int unread = 0;
    for (const char *letter = controller->events; *letter; letter++) unread += *letter == '\n';
    if (!strcmp(name, "next")) return controller->awaits_event = true, hand_over_event(controller);
    if (!strcmp(name, "connect")) return connect_back(controller);
    if (!second) refuse("there is no second QP");
    if (!strcmp(name, "state")) return answer(controller, "state=%s,unread-events=%d", state_name(second), unread);
    if (!strcmp(name, "pair") && !second->id) pair_second(controller);
    else if (!strcmp(name, "post")) post_requests(second);
    else if (!strcmp(name, "disconnect") && second->id) check(rdma_disconnect(second->id), "disconnect");
    else refuse("the command %.32s is unknown, or does not fit this QP", name);
    answer(controller, "ok");
}

static void obey(struct endpoint *controller, uint32_t slot, uint32_t length) {
    static char command[MAX_LINE];
    char *words = command;
    snprintf(command, sizeof command, "%.*s", (int)length, (char *)(uintptr_t)slot_buffer(controller, slot).addr);
    sanitise(command);
    /* A new command withdraws a `next` that is still waiting. */
    if (controller->awaits_event) post_receive(controller, controller->command_slot);
    controller->awaits_event = false;
    controller->command_slot = slot;
    asking = controller;
    const char *name = strsep(&words, " ");
    use_settings(words ? words : "");
    run_control_command(controller, name);
    asking = NULL;
}

/* ---- The main loop ---- */

static char line[MAX_LINE];
static const char *wanted_device;

static void run_line(void) { run_command(line); }

/* Runs `step`. If that refuses, prints why after `label` and undoes the endpoint in the making. */
static bool attempt(void (*step)(void), const char *label) {
    unfinished = NULL;
    if (!setjmp(recovery)) return step(), true;
    printf("%s %s\n", label, problem);
    if (unfinished && unfinished->id) rdma_reject(unfinished->id, NULL, 0);
    close_endpoint(unfinished);
    struct endpoint *controller = asking;
    unfinished = asking = NULL;
    if (controller) answer(controller, "error,%s", problem);
    return false;
}

static void open_device(void) {
    struct ibv_context **each = need(rdma_get_devices(NULL), "find an RDMA device");
    while (*each && wanted_device && strcmp(ibv_get_device_name((*each)->device), wanted_device)) each++;
    if (!(device = *each)) refuse("there is no such device: see ibv_devices");
    pd = need(ibv_alloc_pd(device), "allocate a protection domain");
    completions = need(ibv_create_comp_channel(device), "create a completion channel");
    struct ibv_device_attr limits;
    check(ibv_query_device(device, &limits), "query the device");
    int depth = limits.max_cqe < MAX_COMPLETIONS ? limits.max_cqe : MAX_COMPLETIONS;
    /* A card's queue counts as locked memory, of which there may be little. */
    while (!(cq = ibv_create_cq(device, depth, NULL, completions, 0)) && depth > 16 * QUEUE_DEPTH) depth /= 2;
    need(cq, "create a completion queue");
    cm = need(rdma_create_event_channel(), "open the RDMA CM");
    fcntl(completions->fd, F_SETFL, O_NONBLOCK);
    fcntl(cm->fd, F_SETFL, O_NONBLOCK);
}

/* Runs the whole lines that have arrived; false at the end of the input. */
static bool read_commands(void) {
    static size_t held;
    ssize_t got = read(STDIN_FILENO, line + held, sizeof line - held);
    if (got <= 0 && !held) return false;
    if (got <= 0) line[held++] = '\n';
    else held += got;
    for (char *end; (end = memchr(line, '\n', held)); memmove(line, end + 1, held -= end + 1 - line)) {
        *end = 0;
        attempt(run_line, "error");
    }
    if (held == sizeof line) printf("error a line is longer than the limit of %d bytes\n", MAX_LINE), exit(2);
    return true;
}

int main(int count, char **arguments) {
    int next = 1;
    if (count > 2 && !strcmp(arguments[1], "--device")) wanted_device = arguments[2], next = 3;
    if (next < count && arguments[next][0] == '-') return fputs(USAGE, stdout), strcmp(arguments[next], "--help") ? 2 : 0;
    /* Started with a command, it serves until it is killed; otherwise until its input ends. */
    bool serving = next < count;
    for (size_t used = 0; next < count && used < sizeof line; next++)
        used += snprintf(line + used, sizeof line - used, "%s ", arguments[next]);
    if (!attempt(open_device, "error") || !attempt(run_line, "error")) return 2;

    struct pollfd sources[] = {{STDIN_FILENO, POLLIN, 0}, {cm->fd, POLLIN, 0}, {completions->fd, POLLIN, 0}};
    for (;;) {
        while (!attempt(drain_completions, "event=error")) continue;
        fflush(stdout);
        if (poll(sources, 3, -1) < 0) continue;
        if (sources[1].revents) attempt(handle_cm_event, "event=error");
        if (!sources[0].revents || read_commands()) continue;
        if (!serving) return 0;
        sources[0].fd = -1;
    }
}
