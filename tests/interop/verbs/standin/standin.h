/*
 * A stand-in for libibverbs.so.1, for tests only: one card, "standin0", whose raw-Ethernet QPs are
 * bridged to a network interface. It is stricter than a card. It proves structure layouts and the
 * order of calls, never how an HCA behaves.
 *
 *   STANDIN_LOG          the file for its account; a line that starts "violation" is a misuse
 *   STANDIN_INTERFACE    the interface behind the port
 *   STANDIN_CARD         a folder for what it shares with the stand-in for mstflint. A UD QP that
 *                        is ready to receive takes native frames from the socket "qp-NUMBER" there
 *   STANDIN_DEPTH        the deepest queue that it allows (default 4096)
 *   STANDIN_MEMLOCK      the largest region that it registers
 *   STANDIN_NO_CLOCK     offer no timestamps
 *   STANDIN_DROP_FILE    where to keep the count of frames that found no buffer
 *   STANDIN_FAIL_CALL    fail the Nth call that can fail
 *   STANDIN_FAIL_FRAME   complete the Nth frame sent with an error
 *   STANDIN_DOWN_FRAME   report that the link went down after the Nth frame
 */
#define _GNU_SOURCE
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_INLINE 100
#define MAX_FRAME 10240
#define CLOCK_KHZ 250000
#define CLOCK_MASK ((1ull << 48) - 1)

struct completion {
    struct ibv_wc wc;
    uint64_t ticks;
    uint64_t frees_until; /* of a send: how many requests have left the queue once it is polled */
};

struct cq {
    struct ibv_cq_ex ex;
    struct qp *qp;
    struct completion *entries, current;
    uint64_t added, taken;
    bool polling, armed;
    int unacknowledged;
};

struct ah {
    struct ibv_ah ah;
    struct ibv_ah_attr attr;
    int users;
};

struct send {
    struct ibv_send_wr wr;
    struct ibv_sge sge;
    uint8_t inlined[MAX_INLINE];
};

struct receive {
    uint64_t id;
    struct ibv_sge sge;
};

struct qp {
    struct ibv_qp qp;
    struct ibv_qp_cap cap;
    struct send *sends;
    uint64_t sends_posted, sends_done, sends_freed;
    struct receive *receives;
    uint64_t receives_posted, receives_done;
    uint32_t qkey, psn;
    uint16_t pkey_index;
    int wire, sniffer; /* two sockets, or -1 */
    int flows, groups;
};

/* account.c */
extern struct totals {
    int live, calls, posts, frames, signalled, inlined;
} totals;
long setting(const char *name, long otherwise);
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
int violation(const char *what);
bool fails(const char *call);
void *create(size_t size);
int destroy(void *object);

/* device.c */
void report_link_down(void);

/* objects.c */
int depth(void);
bool covered(const struct ibv_sge *sge, int access);
int req_notify_cq(struct ibv_cq *cq, int solicited_only);
struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr);
struct ibv_flow *create_flow(struct ibv_qp *qp, struct ibv_flow_attr *attr);
int destroy_flow(struct ibv_flow *flow);

/* queues.c */
int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *wc);
int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr);
int next_poll(struct ibv_cq_ex *cq);
void end_poll(struct ibv_cq_ex *cq);
void run_card(struct qp *qp);

/* wire.c */
uint64_t ticks_at(struct timespec time);
int open_wire(bool listening);
int open_native_wire(uint32_t qp);
const char *card_file(const char *name);
ssize_t read_wire(int wire, uint8_t frame[MAX_FRAME], uint64_t *ticks);
