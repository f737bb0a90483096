//! The structures and constants of `<infiniband/verbs.h>` that this crate uses.
//!
//! Each declaration also yields the C expressions that must equal its sizes, offsets and values.
//! The interop suite includes this file and has a C compiler evaluate them.

use std::ffi::{c_char, c_int, c_uint, c_void};

use libc::{pthread_cond_t, pthread_mutex_t, timespec};

/// Declares `whole` structures, and the `head` or `tail` of those that only the library allocates.
/// A field whose name starts with `_` only fills space.
macro_rules! c_structs {
    ($($part:ident $name:ident = $c:literal {
        $($field:ident $(as $c_field:literal)?: $type:ty,)*
    })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy)]
            pub(crate) struct $name { $(pub(crate) $field: $type,)* }

            impl Default for $name {
                fn default() -> Self {
                    // SAFETY: every field is an integer, a raw pointer or an optional function.
                    unsafe { std::mem::zeroed() }
                }
            }
        )*

        /// Each structure's part, C name and size, with its fields' C names, offsets and sizes.
        #[cfg(test)]
        #[allow(dead_code, clippy::type_complexity, reason = "read by the interop suite")]
        pub(crate) const STRUCTS: &[(&str, &str, usize, &[(&str, usize, usize)])] = &[$((
            stringify!($part),
            $c,
            size_of::<$name>(),
            &[$((
                [$($c_field,)? stringify!($field)][0],
                std::mem::offset_of!($name, $field),
                size_of::<$type>(),
            ),)*],
        ),)*];
    };
}

macro_rules! c_constants {
    ($($name:ident: $type:ty = $value:expr;)*) => {
        $(pub(crate) const $name: $type = $value;)*

        /// Each constant's name after `IBV_`, and its value.
        #[cfg(test)]
        #[allow(dead_code, reason = "read by the interop suite")]
        pub(crate) const CONSTANTS: &[(&str, u64)] = &[$((stringify!($name), $name as u64),)*];
    };
}

c_constants! {
    ACCESS_LOCAL_WRITE: c_int = 1;
    ACCESS_REMOTE_WRITE: c_int = 1 << 1;
    ACCESS_REMOTE_READ: c_int = 1 << 2;
    ACCESS_REMOTE_ATOMIC: c_int = 1 << 3;
    EVENT_CQ_ERR: c_uint = 0;
    EVENT_QP_FATAL: c_uint = 1;
    EVENT_DEVICE_FATAL: c_uint = 8;
    EVENT_PORT_ERR: c_uint = 10;
    FLOW_ATTR_SNIFFER: c_uint = 3;
    QP_STATE: c_int = 1;
    QP_ACCESS_FLAGS: c_int = 1 << 3;
    QP_PKEY_INDEX: c_int = 1 << 4;
    QP_PORT: c_int = 1 << 5;
    QP_QKEY: c_int = 1 << 6;
    QP_AV: c_int = 1 << 7;
    QP_PATH_MTU: c_int = 1 << 8;
    QP_TIMEOUT: c_int = 1 << 9;
    QP_RETRY_CNT: c_int = 1 << 10;
    QP_RNR_RETRY: c_int = 1 << 11;
    QP_RQ_PSN: c_int = 1 << 12;
    QP_MAX_QP_RD_ATOMIC: c_int = 1 << 13;
    QP_MIN_RNR_TIMER: c_int = 1 << 15;
    QP_SQ_PSN: c_int = 1 << 16;
    QP_MAX_DEST_RD_ATOMIC: c_int = 1 << 17;
    QP_DEST_QPN: c_int = 1 << 20;
    QPS_RESET: c_uint = 0;
    QPS_INIT: c_uint = 1;
    QPS_RTR: c_uint = 2;
    QPS_RTS: c_uint = 3;
    QPS_SQD: c_uint = 4;
    QPS_SQE: c_uint = 5;
    QPS_ERR: c_uint = 6;
    QPT_RC: c_uint = 2;
    QPT_UC: c_uint = 3;
    QPT_UD: c_uint = 4;
    QPT_RAW_PACKET: c_uint = 8;
    SEND_SIGNALED: c_uint = 1 << 1;
    SEND_SOLICITED: c_uint = 1 << 2;
    SEND_INLINE: c_uint = 1 << 3;
    VALUES_MASK_RAW_CLOCK: u32 = 1;
    WC_SUCCESS: c_uint = 0;
    WC_BAD_RESP_ERR: c_uint = 7;
    WC_REM_INV_REQ_ERR: c_uint = 9;
    WC_REM_ACCESS_ERR: c_uint = 10;
    WC_REM_OP_ERR: c_uint = 11;
    WC_RETRY_EXC_ERR: c_uint = 12;
    WC_RNR_RETRY_EXC_ERR: c_uint = 13;
    WC_GRH: c_uint = 1;
    WC_WITH_IMM: c_uint = 1 << 1;
    WC_EX_WITH_BYTE_LEN: u64 = 1;
    WC_EX_WITH_COMPLETION_TIMESTAMP: u64 = 1 << 7;
    WR_RDMA_WRITE: c_uint = 0;
    WR_RDMA_WRITE_WITH_IMM: c_uint = 1;
    WR_SEND: c_uint = 2;
    WR_SEND_WITH_IMM: c_uint = 3;
    WR_RDMA_READ: c_uint = 4;
    WR_ATOMIC_CMP_AND_SWP: c_uint = 5;
    WR_ATOMIC_FETCH_AND_ADD: c_uint = 6;
    WR_SEND_WITH_INV: c_uint = 9;
}

/// The value of `Context::abi_compat` that says a [`VerbsContext`] surrounds the context.
pub(crate) const ABI_IS_EXTENDED: usize = usize::MAX;

type Unused = *mut c_void;
type Post<Request> =
    Option<unsafe extern "C" fn(*mut Qp, *mut Request, *mut *mut Request) -> c_int>;
type Read<Value> = Option<unsafe extern "C" fn(*mut CqEx) -> Value>;

c_structs! {
    head Context = "ibv_context" {
        device: *mut c_void,
        _before_poll_cq: [Unused; 11],
        poll_cq as "ops.poll_cq": Option<unsafe extern "C" fn(*mut c_void, c_int, *mut Wc) -> c_int>,
        req_notify_cq as "ops.req_notify_cq": Option<unsafe extern "C" fn(*mut c_void, c_int) -> c_int>,
        _before_post_send: [Unused; 12],
        post_send as "ops.post_send": Post<SendWr>,
        post_recv as "ops.post_recv": Post<RecvWr>,
        _after_post_recv: [Unused; 5],
        cmd_fd: c_int,
        async_fd: c_int,
        num_comp_vectors: c_int,
        mutex: pthread_mutex_t,
        abi_compat: usize,
    }
    tail VerbsContext = "verbs_context" {
        query_rt_values: Option<unsafe extern "C" fn(*mut Context, *mut ValuesEx) -> c_int>,
        create_cq_ex: Option<unsafe extern "C" fn(*mut Context, *mut CqInitAttrEx) -> *mut c_void>,
        _private: Unused,
        query_device_ex: Option<
            unsafe extern "C" fn(*mut Context, *const c_void, *mut DeviceAttrEx, usize) -> c_int,
        >,
        ibv_destroy_flow: Option<unsafe extern "C" fn(*mut c_void) -> c_int>,
        _before_create_flow: Unused,
        ibv_create_flow: Option<unsafe extern "C" fn(*mut Qp, *mut FlowAttr) -> *mut c_void>,
        _after_create_flow: [Unused; 7],
        _before_size: u64,
        sz: usize,
        context: Context,
    }
    whole DeviceAttr = "ibv_device_attr" {
        fw_ver: [c_char; 64],
        _guids_and_sizes: [u64; 4],
        _identity: [u32; 3],
        max_qp: c_int,
        max_qp_wr: c_int,
        _before_max_cqe: [c_int; 4],
        max_cqe: c_int,
        _before_max_mcast_grp: [c_int; 13],
        max_mcast_grp: c_int,
        _rest: [c_int; 9],
    }
    head DeviceAttrEx = "ibv_device_attr_ex" {
        orig_attr: DeviceAttr,
        comp_mask: u32,
        _odp_general_caps: u64,
        _odp_transport_caps: [u32; 3],
        completion_timestamp_mask: u64,
        hca_core_clock: u64,
        _room_for_later_fields: [u64; 32],
    }
    head PortAttr = "ibv_port_attr" {
        state: c_uint,
        max_mtu: c_uint,
        active_mtu: c_uint,
        _room_for_later_fields: [u32; 16],
    }
    whole AsyncEvent = "ibv_async_event" {
        port_num as "element.port_num": c_int,
        _rest_of_element: [u8; size_of::<Unused>() - size_of::<c_int>()],
        event_type: c_uint,
        _padding: [Unused; 0],
    }
    whole ValuesEx = "ibv_values_ex" {
        comp_mask: u32,
        raw_clock: timespec,
    }
    head Mr = "ibv_mr" {
        _owners_and_address: [Unused; 3],
        length: usize,
        handle: u32,
        lkey: u32,
        rkey: u32,
    }
    head CompChannel = "ibv_comp_channel" {
        context: *mut Context,
        fd: c_int,
    }
    whole CqInitAttrEx = "ibv_cq_init_attr_ex" {
        cqe: u32,
        cq_context: Unused,
        channel: *mut CompChannel,
        comp_vector: u32,
        wc_flags: u64,
        comp_mask: u32,
        flags: u32,
        parent_domain: Unused,
    }
    whole PollCqAttr = "ibv_poll_cq_attr" {
        comp_mask: u32,
    }
    head CqEx = "ibv_cq_ex" {
        _owners: [Unused; 3],
        handle: u32,
        cqe: c_int,
        mutex: pthread_mutex_t,
        cond: pthread_cond_t,
        _event_counts: [u32; 2],
        comp_mask: u32,
        status: c_uint,
        wr_id: u64,
        start_poll: Option<unsafe extern "C" fn(*mut CqEx, *mut PollCqAttr) -> c_int>,
        next_poll: Read<c_int>,
        end_poll: Read<()>,
        _read_opcode: Unused,
        read_vendor_err: Read<u32>,
        read_byte_len: Read<u32>,
        _before_read_completion_ts: [Unused; 7],
        read_completion_ts: Read<u64>,
    }
    whole Wc = "ibv_wc" {
        wr_id: u64,
        status: c_uint,
        opcode: c_uint,
        vendor_err: u32,
        byte_len: u32,
        imm_data: [u8; 4],
        qp_num: u32,
        src_qp: u32,
        wc_flags: c_uint,
        pkey_index: u16,
        slid: u16,
        sl: u8,
        dlid_path_bits: u8,
    }
    head Qp = "ibv_qp" {
        _owners_and_queues: [Unused; 6],
        handle: u32,
        qp_num: u32,
    }
    whole QpCap = "ibv_qp_cap" {
        max_send_wr: u32,
        max_recv_wr: u32,
        max_send_sge: u32,
        max_recv_sge: u32,
        max_inline_data: u32,
    }
    whole QpInitAttr = "ibv_qp_init_attr" {
        qp_context: Unused,
        send_cq: *mut c_void,
        recv_cq: *mut c_void,
        srq: Unused,
        cap: QpCap,
        qp_type: c_uint,
        sq_sig_all: c_int,
    }
    whole QpAttr = "ibv_qp_attr" {
        qp_state: c_uint,
        cur_qp_state: c_uint,
        path_mtu: c_uint,
        path_mig_state: c_uint,
        qkey: u32,
        rq_psn: u32,
        sq_psn: u32,
        dest_qp_num: u32,
        qp_access_flags: c_uint,
        cap: QpCap,
        ah_attr: AhAttr,
        alt_ah_attr: AhAttr,
        pkey_index: u16,
        _before_max_rd_atomic: [u8; 4],
        max_rd_atomic: u8,
        max_dest_rd_atomic: u8,
        min_rnr_timer: u8,
        port_num: u8,
        timeout: u8,
        retry_cnt: u8,
        rnr_retry: u8,
        _alternate_path: [u8; 2],
        rate_limit: u32,
    }
    whole GlobalRoute = "ibv_global_route" {
        _gid_alignment: [u64; 0],
        dgid: [u8; 16],
        flow_label: u32,
        sgid_index: u8,
        hop_limit: u8,
        traffic_class: u8,
    }
    whole AhAttr = "ibv_ah_attr" {
        grh: GlobalRoute,
        dlid: u16,
        sl: u8,
        src_path_bits: u8,
        static_rate: u8,
        is_global: u8,
        port_num: u8,
    }
    whole Sge = "ibv_sge" {
        addr: u64,
        length: u32,
        lkey: u32,
    }
    whole SendWr = "ibv_send_wr" {
        wr_id: u64,
        next: *mut SendWr,
        sg_list: *mut Sge,
        num_sge: c_int,
        opcode: c_uint,
        send_flags: c_uint,
        imm_data: [u8; 4],
        ah as "wr.ud.ah": *mut c_void,
        remote_qpn as "wr.ud.remote_qpn": u32,
        remote_qkey as "wr.ud.remote_qkey": u32,
        _other_operations: [u64; 9],
    }
    whole RdmaWr = "ibv_send_wr" {
        wr_id: u64,
        next: *mut SendWr,
        sg_list: *mut Sge,
        num_sge: c_int,
        opcode: c_uint,
        send_flags: c_uint,
        imm_data: [u8; 4],
        remote_addr as "wr.rdma.remote_addr": u64,
        rkey as "wr.rdma.rkey": u32,
        _other_operations: [u64; 9],
    }
    whole AtomicWr = "ibv_send_wr" {
        wr_id: u64,
        next: *mut SendWr,
        sg_list: *mut Sge,
        num_sge: c_int,
        opcode: c_uint,
        send_flags: c_uint,
        imm_data: [u8; 4],
        remote_addr as "wr.atomic.remote_addr": u64,
        compare_add as "wr.atomic.compare_add": u64,
        swap as "wr.atomic.swap": u64,
        rkey as "wr.atomic.rkey": u32,
        _other_operations: [u64; 7],
    }
    whole RecvWr = "ibv_recv_wr" {
        wr_id: u64,
        next: *mut RecvWr,
        sg_list: *mut Sge,
        num_sge: c_int,
    }
    whole FlowAttr = "ibv_flow_attr" {
        comp_mask: u32,
        kind as "type": c_uint,
        size: u16,
        priority: u16,
        num_of_specs: u8,
        port: u8,
        flags: u32,
    }
}
