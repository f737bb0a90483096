/*
 * Posting and polling. The card works only while a CQ is polled, and reads a buffer only then, so
 * a caller that reuses one too early sends the wrong bytes.
 */
#include "standin.h"
#include <arpa/inet.h>
#include <inttypes.h>
#include <sys/socket.h>

#define CONTROLLED_QKEY 0x80000000u

static int check_send(struct qp *qp, const struct ibv_send_wr *wr)
{
    bool raw = qp->qp.qp_type == IBV_QPT_RAW_PACKET;
    uint32_t length = wr->num_sge ? wr->sg_list->length : 0;
    if (qp->qp.state < IBV_QPS_RTS)
        return violation("send before RTS");
    if (qp->sends_posted - qp->sends_freed >= qp->cap.max_send_wr)
        return violation("send queue overflow");
    if (qp->qp.qp_type != IBV_QPT_RC && wr->opcode != IBV_WR_SEND && (raw || wr->opcode != IBV_WR_SEND_WITH_IMM))
        return violation("opcode that the QP type lacks");
    if (wr->num_sge > 1 || (wr->num_sge && !length) || (raw && length < 18))
        return violation("bad gather list");
    if (wr->send_flags & IBV_SEND_IP_CSUM)
        return violation("checksum offload alters the frame");
    if (wr->send_flags & IBV_SEND_INLINE && length > qp->cap.max_inline_data)
        return violation("too long to be inline");
    return 0;
}

int post_send(struct ibv_qp *public, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
    struct qp *qp = (struct qp *)public;
    *bad = wr;
    if (fails("ibv_post_send"))
        return errno;
    for (totals.posts++; wr; *bad = wr = wr->next) {
        if (check_send(qp, wr))
            return errno;
        struct send *send = &qp->sends[qp->sends_posted++ % qp->cap.max_send_wr];
        *send = (struct send){.wr = *wr, .sge = wr->num_sge ? *wr->sg_list : (struct ibv_sge){0}};
        if (wr->send_flags & IBV_SEND_INLINE) {
            memcpy(send->inlined, (void *)(uintptr_t)send->sge.addr, send->sge.length);
            send->sge.addr = (uintptr_t)send->inlined;
            totals.inlined++;
        }
        if (public->qp_type == IBV_QPT_UD)
            ((struct ah *)wr->wr.ud.ah)->users++;
    }
    return 0;
}

int post_recv(struct ibv_qp *public, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
    struct qp *qp = (struct qp *)public;
    *bad = wr;
    if (fails("ibv_post_recv"))
        return errno;
    for (; wr; *bad = wr = wr->next) {
        if (public->state == IBV_QPS_RESET)
            return violation("receive posted in RESET");
        if (qp->receives_posted - qp->receives_done >= qp->cap.max_recv_wr)
            return violation("receive queue overflow");
        if (wr->num_sge != 1 || !covered(wr->sg_list, IBV_ACCESS_LOCAL_WRITE))
            return violation("receive buffer outside a writable region");
        qp->receives[qp->receives_posted++ % qp->cap.max_recv_wr] =
            (struct receive){wr->wr_id, *wr->sg_list};
    }
    return 0;
}

static void complete(struct ibv_cq *public, struct completion completion)
{
    struct cq *cq = (struct cq *)public;
    if (cq->added - cq->taken == (uint64_t)public->cqe)
        violation("CQ overrun");
    else
        cq->entries[cq->added++ % public->cqe] = completion;
}

/* A datagram goes no further than the log, with the Q_Key that the specification gives it. */
static void log_datagram(struct qp *qp, const struct send *send)
{
    const struct ibv_ah_attr *to = &((struct ah *)send->wr.wr.ud.ah)->attr;
    uint32_t qkey = send->wr.wr.ud.remote_qkey;
    char gid[INET6_ADDRSTRLEN] = "none";
    if (to->is_global)
        inet_ntop(AF_INET6, to->grh.dgid.raw, gid, sizeof gid);
    note("datagram dlid=%#x sl=%u path_bits=%u dgid=%s sgid_index=%u class=%u flow=%u hops=%u "
         "pkey_index=%u qp=%#x qkey=%#x psn=%u bytes=%u",
         to->dlid, to->sl, to->src_path_bits, gid, to->grh.sgid_index, to->grh.traffic_class,
         to->grh.flow_label, to->grh.hop_limit, qp->pkey_index, send->wr.wr.ud.remote_qpn,
         qkey & CONTROLLED_QKEY ? qp->qkey : qkey, qp->psn++, send->sge.length);
}

static enum ibv_wc_status transmit(struct qp *qp, const struct send *work)
{
    if (qp->qp.state != IBV_QPS_RTS)
        return IBV_WC_WR_FLUSH_ERR;
    if (!(work->wr.send_flags & IBV_SEND_INLINE) && work->sge.length && !covered(&work->sge, 0)) {
        violation("send buffer outside a region");
        return IBV_WC_LOC_PROT_ERR;
    }
    if (++totals.frames == setting("STANDIN_FAIL_FRAME", 0))
        return IBV_WC_LOC_QP_OP_ERR;
    if (totals.frames == setting("STANDIN_DOWN_FRAME", 0))
        report_link_down();
    if (qp->qp.qp_type == IBV_QPT_UD)
        log_datagram(qp, work);
    else if (qp->qp.qp_type != IBV_QPT_RAW_PACKET)
        note("request opcode=%d bytes=%u", work->wr.opcode, work->sge.length);
    else if (send(qp->wire, (void *)(uintptr_t)work->sge.addr, work->sge.length, 0) < 0)
        return IBV_WC_LOC_LEN_ERR;
    return IBV_WC_SUCCESS;
}

static void run_sends(struct qp *qp)
{
    while (qp->sends_done < qp->sends_posted) {
        const struct send *send = &qp->sends[qp->sends_done++ % qp->cap.max_send_wr];
        struct ibv_wc wc = {.wr_id = send->wr.wr_id, .status = transmit(qp, send)};
        if (qp->qp.qp_type == IBV_QPT_UD)
            ((struct ah *)send->wr.wr.ud.ah)->users--;
        if (wc.status != IBV_WC_SUCCESS) {
            qp->qp.state = IBV_QPS_ERR;
            wc.vendor_err = 0x68;
        } else if (send->wr.send_flags & IBV_SEND_SIGNALED) {
            totals.signalled++;
        } else {
            continue;
        }
        complete(qp->qp.send_cq, (struct completion){.wc = wc, .frees_until = qp->sends_done});
    }
}

static void count_drops(uint64_t more)
{
    const char *path = getenv("STANDIN_DROP_FILE");
    FILE *file = more && path ? fopen(path, "r+") : NULL;
    uint64_t before;
    if (!file)
        return;
    if (fscanf(file, "%" SCNu64, &before) != 1)
        abort();
    rewind(file);
    fprintf(file, "%" PRIu64 "\n", before + more);
    fclose(file);
}

static void run_receives(struct qp *qp)
{
    static uint8_t frame[MAX_FRAME];
    uint64_t ticks = 0, dropped = 0;
    ssize_t length;
    while (qp->sniffer >= 0 && (length = read_wire(qp->sniffer, frame, &ticks)) >= 0) {
        if (qp->qp.state < IBV_QPS_RTR || qp->receives_done == qp->receives_posted) {
            dropped++;
            continue;
        }
        const struct receive *buffer = &qp->receives[qp->receives_done++ % qp->cap.max_recv_wr];
        struct ibv_wc wc = {.wr_id = buffer->id, .opcode = IBV_WC_RECV, .byte_len = length};
        if (length > buffer->sge.length)
            wc.status = IBV_WC_LOC_LEN_ERR;
        else
            memcpy((void *)(uintptr_t)buffer->sge.addr, frame, length);
        complete(qp->qp.recv_cq, (struct completion){.wc = wc, .ticks = ticks});
    }
    count_drops(dropped);
}

void run_card(struct qp *qp)
{
    if (qp) {
        run_sends(qp);
        run_receives(qp);
    }
}

static bool take(struct cq *cq)
{
    if (cq->taken == cq->added)
        return false;
    cq->current = cq->entries[cq->taken++ % cq->ex.cqe];
    if (cq->current.frees_until)
        cq->qp->sends_freed = cq->current.frees_until;
    return true;
}

int poll_cq(struct ibv_cq *public, int room, struct ibv_wc *wc)
{
    struct cq *cq = (struct cq *)public;
    int count = 0;
    if (fails("ibv_poll_cq"))
        return -EIO;
    run_card(cq->qp);
    while (count < room && take(cq))
        wc[count++] = cq->current.wc;
    return count;
}

int start_poll(struct ibv_cq_ex *public, struct ibv_poll_cq_attr *attr)
{
    struct cq *cq = (struct cq *)public;
    if (cq->polling || attr->comp_mask)
        return violation("start_poll inside a poll");
    if (fails("ibv_start_poll"))
        return errno;
    run_card(cq->qp);
    cq->polling = cq->taken != cq->added;
    return cq->polling ? next_poll(public) : ENOENT;
}

int next_poll(struct ibv_cq_ex *public)
{
    struct cq *cq = (struct cq *)public;
    if (!cq->polling)
        return violation("next_poll outside a poll");
    if (!take(cq))
        return ENOENT;
    public->wr_id = cq->current.wc.wr_id;
    public->status = cq->current.wc.status;
    return 0;
}

void end_poll(struct ibv_cq_ex *public)
{
    struct cq *cq = (struct cq *)public;
    if (!cq->polling)
        violation("end_poll outside a poll");
    cq->polling = false;
}
