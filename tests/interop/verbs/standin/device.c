/* The device list, the context, its limits, its clock and its events. */
#include "standin.h"
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <time.h>

#undef ibv_get_device_list
#undef ibv_query_port

static struct ibv_device card = {.name = "standin0"};
static int link_events = -1;

int ibv_query_device(struct ibv_context *context __attribute__((unused)), struct ibv_device_attr *attr)
{
    *attr = (struct ibv_device_attr){.max_qp_wr = depth(), .max_cqe = depth(), .max_mcast_grp = 64};
    return fails(__func__) ? errno : 0;
}

static int query_device_ex(struct ibv_context *context __attribute__((unused)),
                           const struct ibv_query_device_ex_input *input,
                           struct ibv_device_attr_ex *attr, size_t size)
{
    if (input || size < sizeof *attr)
        return violation("no room for the device's attributes");
    memset(attr, 0, size);
    if (!setting("STANDIN_NO_CLOCK", 0)) {
        attr->completion_timestamp_mask = CLOCK_MASK;
        attr->hca_core_clock = CLOCK_KHZ;
    }
    return fails("ibv_query_device_ex") ? errno : 0;
}

static int query_rt_values(struct ibv_context *context __attribute__((unused)), struct ibv_values_ex *values)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    values->raw_clock = (struct timespec){.tv_nsec = ticks_at(now)};
    return fails("ibv_query_rt_values_ex") ? errno : 0;
}

int ibv_query_port(struct ibv_context *context __attribute__((unused)), uint8_t port,
                   struct _compat_ibv_port_attr *attr)
{
    *(struct ibv_port_attr *)attr = (struct ibv_port_attr){
        .state = IBV_PORT_ACTIVE, .max_mtu = IBV_MTU_4096, .active_mtu = IBV_MTU_2048};
    return port != 1 ? violation("no such port") : fails(__func__) ? errno : 0;
}

void report_link_down(void) { eventfd_write(link_events, 1); }

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    eventfd_t count;
    *event = (struct ibv_async_event){.element.port_num = 1, .event_type = IBV_EVENT_PORT_ERR};
    totals.live++;
    return eventfd_read(context->async_fd, &count);
}

void ibv_ack_async_event(struct ibv_async_event *event __attribute__((unused))) { totals.live--; }

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    if (fails(__func__))
        return NULL;
    /* Like the kernel's QPs, the lock lasts as long as any process has the descriptor. */
    const char *path = card_file("verbs");
    int commands = open(path ? path : "/dev/null", O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    if (path)
        flock(commands, LOCK_SH);
    struct verbs_context *outer = create(sizeof *outer);
    *outer = (struct verbs_context){
        .query_rt_values = query_rt_values, .create_cq_ex = create_cq_ex,
        .query_device_ex = query_device_ex, .ibv_create_flow = create_flow,
        .ibv_destroy_flow = destroy_flow, .sz = sizeof *outer,
        .context = {.device = device, .cmd_fd = commands, .async_fd = link_events = eventfd(0, 0),
                    .abi_compat = __VERBS_ABI_IS_EXTENDED,
                    .ops = {.poll_cq = poll_cq, .req_notify_cq = req_notify_cq,
                            .post_send = post_send, .post_recv = post_recv}}};
    return &outer->context;
}

int ibv_close_device(struct ibv_context *context)
{
    if (context->num_comp_vectors)
        return violation("device closed while in use");
    close(context->cmd_fd);
    close(context->async_fd);
    return destroy(verbs_get_ctx(context));
}

struct ibv_device **ibv_get_device_list(int *count)
{
    if (fails(__func__))
        return NULL;
    struct ibv_device **list = create(2 * sizeof *list);
    list[0] = &card;
    *count = 1;
    return list;
}

void ibv_free_device_list(struct ibv_device **list) { destroy(list); }
const char *ibv_get_device_name(struct ibv_device *device) { return device->name; }

const char *ibv_wc_status_str(enum ibv_wc_status status)
{
    return status == IBV_WC_LOC_QP_OP_ERR ? "local QP operation error" : "another error";
}
