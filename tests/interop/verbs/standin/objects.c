/* Creating and destroying. Each object refuses to go while another still depends on it. */
#include "standin.h"
#include <sys/epoll.h>
#include <sys/mman.h>

#undef ibv_reg_mr

#define MAX_REGIONS 16

struct region {
    struct ibv_mr mr;
    int access;
};

struct channel {
    struct ibv_comp_channel channel;
    struct cq *cq;
};

struct flow {
    struct ibv_flow flow;
    struct qp *qp;
};

/* An object's `handle` counts what depends on it; a context's `num_comp_vectors` does the same. */
static struct region *regions[MAX_REGIONS];
static struct qp *last_qp;

int depth(void) { return setting("STANDIN_DEPTH", 4096); }

static void *refuse(const char *what)
{
    violation(what);
    return NULL;
}

bool covered(const struct ibv_sge *sge, int access)
{
    struct region *region = regions[sge->lkey % MAX_REGIONS];
    return region && region->mr.lkey == sge->lkey && (region->access & access) == access &&
           sge->addr >= (uintptr_t)region->mr.addr &&
           sge->addr + sge->length <= (uintptr_t)region->mr.addr + region->mr.length;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
    int at = 0;
    while (at < MAX_REGIONS && regions[at])
        at++;
    errno = ENOMEM;
    if (at == MAX_REGIONS || (long)length > setting("STANDIN_MEMLOCK", 1L << 30) || fails(__func__))
        return NULL;
    struct region *region = regions[at] = create(sizeof *region);
    region->mr = (struct ibv_mr){.pd = pd, .addr = addr, .length = length, .lkey = 0x4c00 + at};
    region->access = access;
    pd->handle++;
    return &region->mr;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    if (last_qp && last_qp->qp.pd == mr->pd)
        violation("region freed while its QP still runs");
    if (msync(mr->addr, mr->length, MS_ASYNC))
        violation("memory freed while still registered");
    regions[mr->lkey % MAX_REGIONS] = NULL;
    mr->pd->handle--;
    return destroy(mr);
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    if (fails(__func__))
        return NULL;
    struct ibv_pd *pd = create(sizeof *pd);
    pd->context = context;
    context->num_comp_vectors++;
    return pd;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    if (pd->handle)
        return violation("domain freed while in use");
    pd->context->num_comp_vectors--;
    return destroy(pd);
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
    if (attr->port_num != 1)
        return refuse("address handle for another port");
    if (fails(__func__))
        return NULL;
    struct ah *ah = create(sizeof *ah);
    *ah = (struct ah){.ah.pd = pd, .attr = *attr};
    pd->handle++;
    return &ah->ah;
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
    if (((struct ah *)ah)->users && last_qp)
        return violation("address handle freed under a queued request");
    ah->pd->handle--;
    return destroy(ah);
}

/* The channel is an epoll set that holds the sniffer's socket while the CQ is armed. */
struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    if (fails(__func__))
        return NULL;
    struct channel *channel = create(sizeof *channel);
    channel->channel = (struct ibv_comp_channel){.context = context, .fd = epoll_create1(0)};
    context->num_comp_vectors++;
    return &channel->channel;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    if (((struct channel *)channel)->cq)
        return violation("channel freed before its CQ");
    channel->context->num_comp_vectors--;
    close(channel->fd);
    return destroy(channel);
}

static void set_armed(struct cq *cq, bool armed)
{
    struct epoll_event event = {.events = EPOLLIN};
    epoll_ctl(cq->ex.channel->fd, armed ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, cq->qp->sniffer, &event);
    cq->armed = armed;
}

int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
    if (solicited_only || !cq->channel)
        return violation("notification that would never come");
    if (fails("ibv_req_notify_cq"))
        return errno;
    set_armed((struct cq *)cq, true);
    return 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **public, void **cookie)
{
    struct cq *cq = ((struct channel *)channel)->cq;
    if (!cq->armed)
        violation("waiting on a CQ that is not armed");
    if (fails(__func__))
        return -1;
    set_armed(cq, false);
    cq->unacknowledged++;
    *public = ibv_cq_ex_to_cq(&cq->ex);
    *cookie = NULL;
    return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int count)
{
    ((struct cq *)cq)->unacknowledged -= count;
}

static struct cq *new_cq(struct ibv_context *context, int size, struct ibv_comp_channel *channel)
{
    if (size < 1 || size > depth())
        return refuse("CQ size beyond the card's limit");
    struct cq *cq = create(sizeof *cq);
    cq->ex = (struct ibv_cq_ex){.context = context, .channel = channel, .cqe = size};
    cq->entries = create(size * sizeof *cq->entries);
    context->num_comp_vectors++;
    if (channel)
        ((struct channel *)channel)->cq = cq;
    return cq;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int size, void *cookie,
                             struct ibv_comp_channel *channel, int vector)
{
    if (cookie || vector)
        return refuse("unexpected CQ arguments");
    return fails(__func__) ? NULL : (struct ibv_cq *)new_cq(context, size, channel);
}

static uint32_t read_length(struct ibv_cq_ex *cq) { return ((struct cq *)cq)->current.wc.byte_len; }
static uint32_t read_code(struct ibv_cq_ex *cq) { return ((struct cq *)cq)->current.wc.vendor_err; }
static uint64_t read_ticks(struct ibv_cq_ex *cq) { return ((struct cq *)cq)->current.ticks; }

struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
    struct cq *cq = fails("ibv_create_cq_ex") ? NULL : new_cq(context, attr->cqe, attr->channel);
    if (!cq)
        return NULL;
    cq->ex.start_poll = start_poll;
    cq->ex.next_poll = next_poll;
    cq->ex.end_poll = end_poll;
    cq->ex.read_vendor_err = read_code;
    if (attr->wc_flags & IBV_WC_EX_WITH_BYTE_LEN)
        cq->ex.read_byte_len = read_length;
    if (attr->wc_flags & IBV_WC_EX_WITH_COMPLETION_TIMESTAMP)
        cq->ex.read_completion_ts = read_ticks;
    return &cq->ex;
}

int ibv_destroy_cq(struct ibv_cq *public)
{
    struct cq *cq = (struct cq *)public;
    if (cq->qp || cq->unacknowledged || cq->polling)
        return violation("CQ freed while in use");
    if (public->channel)
        ((struct channel *)public->channel)->cq = NULL;
    public->context->num_comp_vectors--;
    destroy(cq->entries);
    return destroy(cq);
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
    struct ibv_qp_cap *cap = &attr->cap;
    if (attr->qp_type != IBV_QPT_RAW_PACKET && attr->qp_type != IBV_QPT_UD &&
        attr->qp_type != IBV_QPT_RC && attr->qp_type != IBV_QPT_UC)
        return refuse("unexpected QP type");
    if ((int)cap->max_send_wr > depth() || (int)cap->max_recv_wr > depth())
        return refuse("queue depth beyond the card's limit");
    errno = EINVAL;
    if (cap->max_inline_data > MAX_INLINE || fails(__func__))
        return NULL;
    /* Like a card, it grants more than was asked for. */
    cap->max_inline_data = MAX_INLINE;
    struct qp *qp = last_qp = create(sizeof *qp);
    qp->qp = (struct ibv_qp){.context = pd->context, .pd = pd, .qp_num = 0x2a,
                             .send_cq = attr->send_cq, .recv_cq = attr->recv_cq,
                             .qp_type = attr->qp_type};
    qp->cap = *cap;
    qp->sends = create(cap->max_send_wr * sizeof *qp->sends);
    qp->receives = create(cap->max_recv_wr * sizeof *qp->receives);
    qp->wire = attr->qp_type == IBV_QPT_RAW_PACKET ? open_wire(false) : -1;
    qp->sniffer = -1;
    ((struct cq *)attr->send_cq)->qp = ((struct cq *)attr->recv_cq)->qp = qp;
    pd->handle++;
    return &qp->qp;
}

int ibv_destroy_qp(struct ibv_qp *public)
{
    struct qp *qp = (struct qp *)public;
    if (qp->flows || qp->groups)
        return violation("QP freed before its flow or its groups");
    if (card_file("") && !(access(card_file("attached-0"), F_OK) && access(card_file("attached-1"), F_OK)))
        violation("QP freed while the firmware copies to it");
    close(qp->sniffer);
    ((struct cq *)public->send_cq)->qp = ((struct cq *)public->recv_cq)->qp = last_qp = NULL;
    public->pd->handle--;
    close(qp->wire);
    destroy(qp->sends);
    destroy(qp->receives);
    return destroy(qp);
}

static int connected_mask(enum ibv_qp_state next, bool reliable)
{
    if (next == IBV_QPS_INIT)
        return IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS;
    if (next == IBV_QPS_RTR)
        return IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
               (reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
    return IBV_QP_SQ_PSN |
           (reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC : 0);
}

/* The masks are the required ones of the kernel's qp_state_table. */
static bool transition_allowed(const struct ibv_qp *qp, enum ibv_qp_state next, int mask)
{
    bool ud = qp->qp_type == IBV_QPT_UD;
    mask ^= IBV_QP_STATE;
    if (next == IBV_QPS_RESET)
        return !mask;
    if (next == qp->state)
        return next == IBV_QPS_RTS && ud && mask == IBV_QP_QKEY;
    if (next != qp->state + 1)
        return false;
    if (qp->qp_type == IBV_QPT_RC || qp->qp_type == IBV_QPT_UC)
        return mask == connected_mask(next, qp->qp_type == IBV_QPT_RC);
    if (next == IBV_QPS_INIT)
        return mask == (IBV_QP_PORT | (ud ? IBV_QP_PKEY_INDEX | IBV_QP_QKEY : 0));
    return mask == (ud && next == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0);
}

int ibv_modify_qp(struct ibv_qp *public, struct ibv_qp_attr *attr, int mask)
{
    struct qp *qp = (struct qp *)public;
    if (!transition_allowed(public, attr->qp_state, mask) || (mask & IBV_QP_PORT && attr->port_num != 1))
        return violation("illegal QP transition");
    if (qp->sends_done != qp->sends_posted)
        return violation("QP changed under queued requests");
    if (fails(__func__))
        return errno;
    public->state = attr->qp_state;
    qp->qkey = mask & IBV_QP_QKEY ? attr->qkey : qp->qkey;
    qp->pkey_index = mask & IBV_QP_PKEY_INDEX ? attr->pkey_index : qp->pkey_index;
    qp->psn = mask & IBV_QP_SQ_PSN ? attr->sq_psn : qp->psn;
    if (mask & IBV_QP_AV)
        note("connected dlid=%#x sl=%u path_bits=%u global=%u pkey_index=%u qp=%#x mtu=%d",
             attr->ah_attr.dlid, attr->ah_attr.sl, attr->ah_attr.src_path_bits,
             attr->ah_attr.is_global, qp->pkey_index, attr->dest_qp_num, 128 << attr->path_mtu);
    if (public->qp_type == IBV_QPT_UD && public->state == IBV_QPS_RTR && card_file("") && qp->receives_posted)
        qp->sniffer = open_native_wire(public->qp_num);
    return 0;
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, struct ibv_qp_init_attr *init)
{
    *init = (struct ibv_qp_init_attr){.qp_type = qp->qp_type};
    *attr = (struct ibv_qp_attr){.qp_state = mask & IBV_QP_STATE ? qp->state : IBV_QPS_UNKNOWN};
    return 0;
}

int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
    if (fails(__func__))
        return errno;
    note("attached %#x %#x", gid->raw[0], lid);
    ((struct qp *)qp)->groups++;
    return 0;
}

int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
    note("detached %#x %#x", gid->raw[0], lid);
    ((struct qp *)qp)->groups--;
    return 0;
}

struct ibv_flow *create_flow(struct ibv_qp *public, struct ibv_flow_attr *attr)
{
    if (attr->type != IBV_FLOW_ATTR_SNIFFER || attr->size != sizeof *attr || attr->num_of_specs ||
        attr->port != 1 || attr->flags || attr->comp_mask)
        return refuse("malformed sniffer flow");
    if (fails("ibv_create_flow"))
        return NULL;
    struct flow *flow = create(sizeof *flow);
    *flow = (struct flow){.flow.context = public->context, .qp = (struct qp *)public};
    flow->qp->flows++;
    if (public->qp_type == IBV_QPT_RAW_PACKET)
        flow->qp->sniffer = open_wire(true);
    else if (flow->qp->sniffer < 0)
        violation("flow to a QP that cannot receive");
    note("sniffing");
    return &flow->flow;
}

int destroy_flow(struct ibv_flow *flow)
{
    struct qp *qp = ((struct flow *)flow)->qp;
    run_card(qp);
    close(qp->sniffer);
    qp->sniffer = -1;
    qp->flows--;
    return destroy(flow);
}
