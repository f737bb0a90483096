"""The headers and their fields. Written by python/tools/make_stubs.py; only type checkers read this."""

import builtins
from collections.abc import Iterator
from typing import Any, Final, type_check_only

from ._types import Data, Number, Settings, Text

@type_check_only
class _Header:
    def __iter__(self) -> Iterator[tuple[str, Any]]: ...
    def __bytes__(self) -> builtins.bytes: ...

@type_check_only
class Headers:
    eth: Final[_Eth]
    vlan: Final[_Vlan]
    ip: Final[_Ip]
    udp: Final[_Udp]
    pfc: Final[_Pfc]
    pause: Final[_Pause]
    lrh: Final[_Lrh]
    grh: Final[_Grh]
    rwh: Final[_Rwh]
    bth: Final[_Bth]
    rdeth: Final[_Rdeth]
    deth: Final[_Deth]
    xrceth: Final[_Xrceth]
    dceth: Final[_Dceth]
    dcceth: Final[_Dcceth]
    dc_request: Final[_DcRequest]
    dc_response: Final[_DcResponse]
    feth: Final[_Feth]
    reth: Final[_Reth]
    atomic: Final[_Atomic]
    aeth: Final[_Aeth]
    atomic_ack: Final[_AtomicAck]
    imm: Final[_Imm]
    ieth: Final[_Ieth]
    cnp: Final[_Cnp]
    ipoib: Final[_Ipoib]
    sll: Final[_Sll]
    sll2: Final[_Sll2]
    outer_eth: Final[_OuterEth]
    outer_vlan: Final[_OuterVlan]
    outer_ip: Final[_OuterIp]
    outer_udp: Final[_OuterUdp]
    vxlan: Final[_Vxlan]
    geneve: Final[_Geneve]
    mpls: Final[_Mpls]
    mpls_control: Final[_MplsControl]
    srh: Final[_Srh]
    srh_segment: Final[_SrhSegment]
    gre: Final[_Gre]
    gre_checksum: Final[_GreChecksum]
    gre_key: Final[_GreKey]
    gre_sequence: Final[_GreSequence]
    erspan2: Final[_Erspan2]
    erspan3: Final[_Erspan3]
    erspan_platform: Final[_ErspanPlatform]
    mellanox_mirror: Final[_MellanoxMirror]
    mad: Final[_Mad]
    smp: Final[_Smp]
    dr_smp: Final[_DrSmp]
    smp_data: Final[_SmpData]
    dr: Final[_Dr]
    rmpp: Final[_Rmpp]
    sa: Final[_Sa]
    pma: Final[_Pma]
    cc: Final[_Cc]
    vendor: Final[_Vendor]
    device: Final[_Device]
    cm_service: Final[_CmService]
    cm_ipv4: Final[_CmIpv4]
    cm_ipv6: Final[_CmIpv6]
    trap_64: Final[_Trap64]
    trap_68: Final[_Trap68]
    trap_128: Final[_Trap128]
    trap_129: Final[_Trap129]
    trap_144: Final[_Trap144]
    trap_145: Final[_Trap145]
    trap_256: Final[_Trap256]
    trap_257: Final[_Trap257]
    trap_259: Final[_Trap259]
    sdgid: Final[_Sdgid]
    switch_log: Final[_SwitchLog]
    ca_log: Final[_CaLog]
    notice: Final[_Notice]
    class_port_info: Final[_ClassPortInfo]
    inform_info: Final[_InformInfo]
    node_description: Final[_NodeDescription]
    node_info: Final[_NodeInfo]
    switch_info: Final[_SwitchInfo]
    guid_info: Final[_GuidInfo]
    port_info: Final[_PortInfo]
    pkey_table: Final[_PkeyTable]
    sl_to_vl_mapping_table: Final[_SlToVlMappingTable]
    vl_arbitration_table: Final[_VlArbitrationTable]
    linear_forwarding_table: Final[_LinearForwardingTable]
    random_forwarding_table: Final[_RandomForwardingTable]
    multicast_forwarding_table: Final[_MulticastForwardingTable]
    link_speed_width_pairs_table: Final[_LinkSpeedWidthPairsTable]
    sm_info: Final[_SmInfo]
    vendor_diag: Final[_VendorDiag]
    led_info: Final[_LedInfo]
    port_info_extended: Final[_PortInfoExtended]
    mlnx_ext_port_info: Final[_MlnxExtPortInfo]
    node_record: Final[_NodeRecord]
    port_info_record: Final[_PortInfoRecord]
    sl_to_vl_mapping_table_record: Final[_SlToVlMappingTableRecord]
    switch_info_record: Final[_SwitchInfoRecord]
    linear_forwarding_table_record: Final[_LinearForwardingTableRecord]
    random_forwarding_table_record: Final[_RandomForwardingTableRecord]
    multicast_forwarding_table_record: Final[_MulticastForwardingTableRecord]
    sm_info_record: Final[_SmInfoRecord]
    link_speed_width_pairs_table_record: Final[_LinkSpeedWidthPairsTableRecord]
    link_record: Final[_LinkRecord]
    guid_info_record: Final[_GuidInfoRecord]
    service_record: Final[_ServiceRecord]
    pkey_table_record: Final[_PkeyTableRecord]
    path_record: Final[_PathRecord]
    vl_arbitration_table_record: Final[_VlArbitrationTableRecord]
    mc_member_record: Final[_McMemberRecord]
    trace_record: Final[_TraceRecord]
    multi_path_record: Final[_MultiPathRecord]
    service_association_record: Final[_ServiceAssociationRecord]
    port_info_extended_record: Final[_PortInfoExtendedRecord]
    inform_info_record: Final[_InformInfoRecord]
    cm_req: Final[_CmReq]
    cm_mra: Final[_CmMra]
    cm_rej: Final[_CmRej]
    cm_rep: Final[_CmRep]
    cm_rtu: Final[_CmRtu]
    cm_dreq: Final[_CmDreq]
    cm_drep: Final[_CmDrep]
    cm_sidr_req: Final[_CmSidrReq]
    cm_sidr_rep: Final[_CmSidrRep]
    cm_lap: Final[_CmLap]
    cm_apr: Final[_CmApr]
    port_samples_control: Final[_PortSamplesControl]
    port_samples_result: Final[_PortSamplesResult]
    port_counters: Final[_PortCounters]
    port_rcv_error_details: Final[_PortRcvErrorDetails]
    port_xmit_discard_details: Final[_PortXmitDiscardDetails]
    port_op_rcv_counters: Final[_PortOpRcvCounters]
    port_flow_ctl_counters: Final[_PortFlowCtlCounters]
    port_vl_op_packets: Final[_PortVlOpPackets]
    port_vl_op_data: Final[_PortVlOpData]
    port_vl_xmit_flow_ctl_update_errors: Final[_PortVlXmitFlowCtlUpdateErrors]
    port_vl_xmit_wait_counters: Final[_PortVlXmitWaitCounters]
    port_counters_extended: Final[_PortCountersExtended]
    port_extended_speeds_counters: Final[_PortExtendedSpeedsCounters]
    sw_port_vl_congestion: Final[_SwPortVlCongestion]
    port_rcv_con_ctrl: Final[_PortRcvConCtrl]
    port_sl_rcv_fecn: Final[_PortSlRcvFecn]
    port_sl_rcv_becn: Final[_PortSlRcvBecn]
    port_xmit_con_ctrl: Final[_PortXmitConCtrl]
    port_vl_xmit_time_cong: Final[_PortVlXmitTimeCong]
    port_xmit_data_sl: Final[_PortXmitDataSl]
    port_rcv_data_sl: Final[_PortRcvDataSl]
    congestion_info: Final[_CongestionInfo]
    congestion_key_info: Final[_CongestionKeyInfo]
    congestion_log: Final[_CongestionLog]
    switch_congestion_setting: Final[_SwitchCongestionSetting]
    switch_port_congestion_setting: Final[_SwitchPortCongestionSetting]
    ca_congestion_setting: Final[_CaCongestionSetting]
    congestion_control_table: Final[_CongestionControlTable]
    time_stamp: Final[_TimeStamp]
    nvme_cm_req: Final[_NvmeCmReq]
    nvme_cm_rep: Final[_NvmeCmRep]
    nvme_cm_rej: Final[_NvmeCmRej]
    nvme_cqe: Final[_NvmeCqe]
    nvme: Final[_Nvme]
    nvme_admin: Final[_NvmeAdmin]
    nvme_fabrics: Final[_NvmeFabrics]
    nvme_sgl: Final[_NvmeSgl]
    nvme_keyed_sgl: Final[_NvmeKeyedSgl]
    nvme_rw: Final[_NvmeRw]
    nvme_connect: Final[_NvmeConnect]
    nvme_property: Final[_NvmeProperty]
    nvme_identify: Final[_NvmeIdentify]
    nvme_log: Final[_NvmeLog]
    nvme_features: Final[_NvmeFeatures]
    nvme_cdw: Final[_NvmeCdw]
    nvme_connect_data: Final[_NvmeConnectData]
    srp_login_req: Final[_SrpLoginReq]
    srp_login_rdma: Final[_SrpLoginRdma]
    srp_login_rsp: Final[_SrpLoginRsp]
    srp_login_rej: Final[_SrpLoginRej]
    srp_cmd: Final[_SrpCmd]
    srp_rsp: Final[_SrpRsp]
    srp_tsk_mgmt: Final[_SrpTskMgmt]
    srp_control: Final[_SrpControl]
    srp_response_data: Final[_SrpResponseData]
    iser_cm: Final[_IserCm]
    iser_hello: Final[_IserHello]
    iser: Final[_Iser]
    iscsi_cmd: Final[_IscsiCmd]
    iscsi_rsp: Final[_IscsiRsp]
    iscsi_login: Final[_IscsiLogin]
    iscsi: Final[_Iscsi]
    iscsi_sense: Final[_IscsiSense]
    scsi: Final[_Scsi]
    scsi_rw6: Final[_ScsiRw6]
    scsi_rw10: Final[_ScsiRw10]
    scsi_rw12: Final[_ScsiRw12]
    scsi_rw16: Final[_ScsiRw16]
    scsi_inquiry: Final[_ScsiInquiry]
    scsi_sense: Final[_ScsiSense]
    scsi_descriptor_sense: Final[_ScsiDescriptorSense]
    srp_indirect: Final[_SrpIndirect]
    srp_direct: Final[_SrpDirect]
    srp_immediate: Final[_SrpImmediate]
    rpcrdma_cm: Final[_RpcrdmaCm]
    rpcrdma: Final[_Rpcrdma]
    rpcrdma_error: Final[_RpcrdmaError]
    rpcrdma_read: Final[_RpcrdmaRead]
    rpcrdma_read_end: Final[_RpcrdmaReadEnd]
    rpcrdma_write: Final[_RpcrdmaWrite]
    rpcrdma_segment: Final[_RpcrdmaSegment]
    rpcrdma_write_end: Final[_RpcrdmaWriteEnd]
    rpcrdma_reply: Final[_RpcrdmaReply]
    rpcrdma_no_reply: Final[_RpcrdmaNoReply]
    rpcrdma_reply_segment: Final[_RpcrdmaReplySegment]
    rpc_call: Final[_RpcCall]
    rpc_reply: Final[_RpcReply]
    nfs3: Final[_Nfs3]
    rpc_procedure: Final[_RpcProcedure]
    rpc_cred: Final[_RpcCred]
    rpc_auth_sys: Final[_RpcAuthSys]
    rpc_verf: Final[_RpcVerf]
    rpc_accept: Final[_RpcAccept]
    nfs_reply: Final[_NfsReply]
    nfs4_tag: Final[_Nfs4Tag]
    nfs4_compound: Final[_Nfs4Compound]
    nfs4_results: Final[_Nfs4Results]
    nfs_fh: Final[_NfsFh]
    nfs_name: Final[_NfsName]
    nfs3_range: Final[_Nfs3Range]
    nfs3_write: Final[_Nfs3Write]
    nfs4_op: Final[_Nfs4Op]
    nfs4_read: Final[_Nfs4Read]
    nfs4_write: Final[_Nfs4Write]
    nfs4_result: Final[_Nfs4Result]
    nfs_read_result: Final[_NfsReadResult]
    nfs_write_result: Final[_NfsWriteResult]
    xdr: Final[_Xdr]
    smbd_negotiate_req: Final[_SmbdNegotiateReq]
    smbd_negotiate_rsp: Final[_SmbdNegotiateRsp]
    smbd: Final[_Smbd]
    smbd_padding: Final[_SmbdPadding]
    smb2: Final[_Smb2]
    smb2_create: Final[_Smb2Create]
    smb2_read: Final[_Smb2Read]
    smb2_write: Final[_Smb2Write]
    smb2_read_rsp: Final[_Smb2ReadRsp]
    smb2_write_rsp: Final[_Smb2WriteRsp]
    smbd_buffer: Final[_SmbdBuffer]
    sdp: Final[_Sdp]
    sdp_hello: Final[_SdpHello]
    sdp_hello_ack: Final[_SdpHelloAck]
    sdp_src_avail: Final[_SdpSrcAvail]
    sdp_sink_avail: Final[_SdpSinkAvail]
    sdp_size: Final[_SdpSize]

@type_check_only
class _Eth(_Header):
    dst: Final[str]
    src: Final[str]
    type: Final[int]

@type_check_only
class _Vlan(_Header):
    pcp: Final[int]
    dei: Final[int]
    id: Final[int]
    type: Final[int]

@type_check_only
class _Ip(_Header):
    version: Final[int]
    ihl: Final[int]
    dscp: Final[int]
    ecn: Final[int]
    len: Final[int]
    id: Final[int]
    reserved: Final[int]
    df: Final[int]
    mf: Final[int]
    frag_offset: Final[int]
    ttl: Final[int]
    proto: Final[int]
    checksum: Final[int]
    src: Final[str]
    dst: Final[str]
    flow: Final[int]

@type_check_only
class _Udp(_Header):
    sport: Final[int]
    dport: Final[int]
    len: Final[int]
    checksum: Final[int]

@type_check_only
class _Pfc(_Header):
    opcode: Final[int]
    reserved: Final[int]
    enable: Final[int]
    quanta: Final[list[int]]

@type_check_only
class _Pause(_Header):
    opcode: Final[int]
    quanta: Final[int]

@type_check_only
class _Lrh(_Header):
    vl: Final[int]
    lver: Final[int]
    sl: Final[int]
    reserved1: Final[int]
    lnh: Final[int]
    dlid: Final[int]
    reserved2: Final[int]
    pkt_len: Final[int]
    slid: Final[int]

@type_check_only
class _Grh(_Header):
    ip_ver: Final[int]
    tclass: Final[int]
    flow: Final[int]
    pay_len: Final[int]
    next_header: Final[int]
    hop_limit: Final[int]
    sgid: Final[str]
    dgid: Final[str]

@type_check_only
class _Rwh(_Header):
    reserved: Final[int]
    type: Final[int]

@type_check_only
class _Bth(_Header):
    opcode: Final[int]
    se: Final[int]
    mig_req: Final[int]
    pad: Final[int]
    tver: Final[int]
    pkey: Final[int]
    fecn: Final[int]
    becn: Final[int]
    reserved1: Final[int]
    dest_qp: Final[int]
    ack_req: Final[int]
    reserved2: Final[int]
    psn: Final[int]
    ar: Final[int]

@type_check_only
class _Rdeth(_Header):
    reserved: Final[int]
    ee_context: Final[int]

@type_check_only
class _Deth(_Header):
    qkey: Final[int]
    reserved: Final[int]
    src_qp: Final[int]

@type_check_only
class _Xrceth(_Header):
    reserved: Final[int]
    xrc_srq: Final[int]

@type_check_only
class _Dceth(_Header):
    reserved1: Final[int]
    session: Final[int]
    reserved2: Final[int]
    dci_dct: Final[int]

@type_check_only
class _Dcceth(_Header):
    reserved1: Final[int]
    reconnect: Final[int]
    sl: Final[int]
    psn: Final[int]
    reserved2: Final[int]
    key: Final[int]

@type_check_only
class _DcRequest(_Header):
    data: Final[builtins.bytes]

@type_check_only
class _DcResponse(_Header):
    data: Final[builtins.bytes]

@type_check_only
class _Feth(_Header):
    reserved: Final[int]
    sel: Final[int]
    plt: Final[int]

@type_check_only
class _Reth(_Header):
    va: Final[int]
    rkey: Final[int]
    len: Final[int]

@type_check_only
class _Atomic(_Header):
    va: Final[int]
    rkey: Final[int]
    swap_add: Final[int]
    compare: Final[int]

@type_check_only
class _Aeth(_Header):
    syndrome: Final[int]
    msn: Final[int]

@type_check_only
class _AtomicAck(_Header):
    original: Final[int]

@type_check_only
class _Imm(_Header):
    data: Final[int]

@type_check_only
class _Ieth(_Header):
    rkey: Final[int]

@type_check_only
class _Cnp(_Header):
    reserved: Final[builtins.bytes]

@type_check_only
class _Ipoib(_Header):
    type: Final[int]
    reserved: Final[int]

@type_check_only
class _Sll(_Header):
    packet_type: Final[int]
    hardware_type: Final[int]
    address_len: Final[int]
    address: Final[builtins.bytes]
    type: Final[int]

@type_check_only
class _Sll2(_Header):
    type: Final[int]
    reserved: Final[int]
    interface: Final[int]
    hardware_type: Final[int]
    packet_type: Final[int]
    address_len: Final[int]
    address: Final[builtins.bytes]

@type_check_only
class _OuterEth(_Header):
    dst: Final[str]
    src: Final[str]
    type: Final[int]

@type_check_only
class _OuterVlan(_Header):
    pcp: Final[int]
    dei: Final[int]
    id: Final[int]
    type: Final[int]

@type_check_only
class _OuterIp(_Header):
    version: Final[int]
    ihl: Final[int]
    dscp: Final[int]
    ecn: Final[int]
    len: Final[int]
    id: Final[int]
    reserved: Final[int]
    df: Final[int]
    mf: Final[int]
    frag_offset: Final[int]
    ttl: Final[int]
    proto: Final[int]
    checksum: Final[int]
    src: Final[str]
    dst: Final[str]
    flow: Final[int]

@type_check_only
class _OuterUdp(_Header):
    sport: Final[int]
    dport: Final[int]
    len: Final[int]
    checksum: Final[int]

@type_check_only
class _Vxlan(_Header):
    flags: Final[int]
    reserved1: Final[int]
    vni: Final[int]
    reserved2: Final[int]

@type_check_only
class _Geneve(_Header):
    version: Final[int]
    options_len: Final[int]
    oam: Final[int]
    critical: Final[int]
    reserved1: Final[int]
    type: Final[int]
    vni: Final[int]
    reserved2: Final[int]

@type_check_only
class _Mpls(_Header):
    label: Final[int]
    tc: Final[int]
    bottom: Final[int]
    ttl: Final[int]

@type_check_only
class _MplsControl(_Header):
    reserved: Final[int]
    sequence: Final[int]

@type_check_only
class _Srh(_Header):
    proto: Final[int]
    len: Final[int]
    type: Final[int]
    segments_left: Final[int]
    last_entry: Final[int]
    flags: Final[int]
    tag: Final[int]

@type_check_only
class _SrhSegment(_Header):
    address: Final[str]

@type_check_only
class _Gre(_Header):
    has_checksum: Final[int]
    has_routing: Final[int]
    has_key: Final[int]
    has_sequence: Final[int]
    reserved: Final[int]
    version: Final[int]
    type: Final[int]

@type_check_only
class _GreChecksum(_Header):
    checksum: Final[int]
    reserved: Final[int]

@type_check_only
class _GreKey(_Header):
    key: Final[int]

@type_check_only
class _GreSequence(_Header):
    number: Final[int]

@type_check_only
class _Erspan2(_Header):
    version: Final[int]
    vlan: Final[int]
    cos: Final[int]
    encapsulation: Final[int]
    truncated: Final[int]
    session: Final[int]
    reserved: Final[int]
    index: Final[int]

@type_check_only
class _Erspan3(_Header):
    version: Final[int]
    vlan: Final[int]
    cos: Final[int]
    bso: Final[int]
    truncated: Final[int]
    session: Final[int]
    timestamp: Final[int]
    sgt: Final[int]
    pdu: Final[int]
    frame_type: Final[int]
    hardware_id: Final[int]
    direction: Final[int]
    granularity: Final[int]
    has_platform: Final[int]

@type_check_only
class _ErspanPlatform(_Header):
    data: Final[builtins.bytes]

@type_check_only
class _MellanoxMirror(_Header):
    data: Final[builtins.bytes]

@type_check_only
class _Mad(_Header):
    base_version: Final[int]
    class_: Final[int]
    class_version: Final[int]
    method: Final[int]
    status: Final[int]
    class_specific: Final[int]
    tid: Final[int]
    attr: Final[int]
    reserved: Final[int]
    attr_mod: Final[int]

@type_check_only
class _Smp(_Header):
    m_key: Final[int]
    dr_slid: Final[int]
    dr_dlid: Final[int]
    reserved: Final[builtins.bytes]

@type_check_only
class _DrSmp(_Header):
    direction: Final[int]
    status: Final[int]
    hop_pointer: Final[int]
    hop_count: Final[int]

@type_check_only
class _SmpData(_Header):
    bytes: Final[builtins.bytes]

@type_check_only
class _Dr(_Header):
    path: Final[list[int]]
    return_path: Final[list[int]]

@type_check_only
class _Rmpp(_Header):
    version: Final[int]
    type: Final[int]
    response_time: Final[int]
    last: Final[int]
    first: Final[int]
    active: Final[int]
    status: Final[int]
    segment: Final[int]
    payload_length: Final[int]

@type_check_only
class _Sa(_Header):
    sm_key: Final[int]
    attr_offset: Final[int]
    reserved: Final[int]
    component_mask: Final[int]

@type_check_only
class _Pma(_Header):
    pm_key: Final[int]
    reserved: Final[builtins.bytes]

@type_check_only
class _Cc(_Header):
    cc_key: Final[int]
    log_data: Final[builtins.bytes]

@type_check_only
class _Vendor(_Header):
    reserved: Final[int]
    oui: Final[int]

@type_check_only
class _Device(_Header):
    class_header: Final[builtins.bytes]

@type_check_only
class _CmService(_Header):
    reserved: Final[int]
    port_space: Final[int]
    port: Final[int]

@type_check_only
class _CmIpv4(_Header):
    version: Final[int]
    ip_version: Final[int]
    reserved1: Final[int]
    sport: Final[int]
    reserved2: Final[builtins.bytes]
    src: Final[str]
    reserved3: Final[builtins.bytes]
    dst: Final[str]

@type_check_only
class _CmIpv6(_Header):
    version: Final[int]
    ip_version: Final[int]
    reserved: Final[int]
    sport: Final[int]
    src: Final[str]
    dst: Final[str]

@type_check_only
class _Trap64(_Header):
    reserved: Final[int]
    gid: Final[str]

@type_check_only
class _Trap68(_Header):
    component_mask: Final[int]
    wait_for_repath: Final[int]
    reserved: Final[int]

@type_check_only
class _Trap128(_Header):
    lid: Final[int]

@type_check_only
class _Trap129(_Header):
    reserved: Final[int]
    lid: Final[int]
    port: Final[int]

@type_check_only
class _Trap144(_Header):
    reserved1: Final[int]
    lid: Final[int]
    reserved2: Final[int]
    other_local_changes: Final[int]
    capability_mask: Final[int]
    reserved3: Final[int]
    capability_mask2_change: Final[int]
    hierarchy_info_change: Final[int]
    sm_priority_change: Final[int]
    link_speed_enabled_change: Final[int]
    link_width_enabled_change: Final[int]
    node_description_change: Final[int]
    capability_mask2: Final[int]

@type_check_only
class _Trap145(_Header):
    reserved1: Final[int]
    lid: Final[int]
    reserved2: Final[int]
    system_image_guid: Final[int]

@type_check_only
class _Trap256(_Header):
    reserved1: Final[int]
    lid: Final[int]
    dr_slid: Final[int]
    method: Final[int]
    reserved2: Final[int]
    attr: Final[int]
    attr_mod: Final[int]
    m_key: Final[int]
    reserved3: Final[int]
    dr_notice: Final[int]
    dr_path_truncated: Final[int]
    dr_hop_count: Final[int]
    dr_return_path: Final[list[int]]

@type_check_only
class _Trap257(_Header):
    reserved1: Final[int]
    lid1: Final[int]
    lid2: Final[int]
    key: Final[int]
    sl: Final[int]
    reserved2: Final[int]
    qp1: Final[int]
    reserved3: Final[int]
    qp2: Final[int]
    gid1: Final[str]
    gid2: Final[str]

@type_check_only
class _Trap259(_Header):
    data_valid: Final[int]
    lid1: Final[int]
    lid2: Final[int]
    pkey: Final[int]
    sl: Final[int]
    reserved1: Final[int]
    qp1: Final[int]
    reserved2: Final[int]
    qp2: Final[int]
    gid1: Final[str]
    gid2: Final[str]
    switch_lid: Final[int]
    port: Final[int]

@type_check_only
class _Sdgid(_Header):
    gid: Final[str]

@type_check_only
class _SwitchLog(_Header):
    log_events_counter: Final[int]
    current_time_stamp: Final[int]
    port_map: Final[builtins.bytes]
    entries: Final[list[_SwitchLogInEntries]]

@type_check_only
class _SwitchLogInEntries(_Header):
    slid: Final[int]
    dlid: Final[int]
    sl: Final[int]
    reserved: Final[int]
    timestamp: Final[int]

@type_check_only
class _CaLog(_Header):
    threshold_event_counter: Final[int]
    threshold_congestion_event_map: Final[int]
    reserved: Final[int]
    current_time_stamp: Final[int]
    entries: Final[list[_CaLogInEntries]]

@type_check_only
class _CaLogInEntries(_Header):
    local_qp: Final[int]
    sl: Final[int]
    service_type: Final[int]
    remote_qp: Final[int]
    reserved: Final[int]
    local_lid: Final[int]
    remote_lid: Final[int]
    timestamp: Final[int]

@type_check_only
class _Notice(_Header):
    is_generic: Final[int]
    type: Final[int]
    producer_type: Final[int]
    trap_number: Final[int]
    issuer_lid: Final[int]
    notice_toggle: Final[int]
    notice_count: Final[int]
    data_details: Final[builtins.bytes]
    issuer_gid: Final[str]

@type_check_only
class _ClassPortInfo(_Header):
    base_version: Final[int]
    class_version: Final[int]
    capability_mask: Final[int]
    capability_mask2: Final[int]
    resp_time_value: Final[int]
    redirect_gid: Final[str]
    redirect_tc: Final[int]
    redirect_sl: Final[int]
    redirect_fl: Final[int]
    redirect_lid: Final[int]
    redirect_pkey: Final[int]
    reserved: Final[int]
    redirect_qp: Final[int]
    redirect_qkey: Final[int]
    trap_gid: Final[str]
    trap_tc: Final[int]
    trap_sl: Final[int]
    trap_fl: Final[int]
    trap_lid: Final[int]
    trap_pkey: Final[int]
    trap_hl: Final[int]
    trap_qp: Final[int]
    trap_qkey: Final[int]

@type_check_only
class _InformInfo(_Header):
    gid: Final[str]
    lid_range_begin: Final[int]
    lid_range_end: Final[int]
    reserved1: Final[int]
    is_generic: Final[int]
    subscribe: Final[int]
    type: Final[int]
    trap_number: Final[int]
    qpn: Final[int]
    reserved2: Final[int]
    resp_time_value: Final[int]
    reserved3: Final[int]
    producer_type: Final[int]

@type_check_only
class _NodeDescription(_Header):
    node_string: Final[str]

@type_check_only
class _NodeInfo(_Header):
    base_version: Final[int]
    class_version: Final[int]
    node_type: Final[int]
    num_ports: Final[int]
    system_image_guid: Final[int]
    node_guid: Final[int]
    port_guid: Final[int]
    partition_cap: Final[int]
    device_id: Final[int]
    revision: Final[int]
    local_port_num: Final[int]
    vendor_id: Final[int]

@type_check_only
class _SwitchInfo(_Header):
    linear_fdb_cap: Final[int]
    random_fdb_cap: Final[int]
    multicast_fdb_cap: Final[int]
    linear_fdb_top: Final[int]
    default_port: Final[int]
    default_multicast_primary_port: Final[int]
    default_multicast_not_primary_port: Final[int]
    life_time_value: Final[int]
    port_state_change: Final[int]
    optimized_sl_to_vl_mapping_programming: Final[int]
    lids_per_port: Final[int]
    partition_enforcement_cap: Final[int]
    inbound_enforcement_cap: Final[int]
    outbound_enforcement_cap: Final[int]
    filter_raw_inbound_cap: Final[int]
    filter_raw_outbound_cap: Final[int]
    enhanced_port0: Final[int]
    reserved: Final[int]
    multicast_fdb_top: Final[int]

@type_check_only
class _GuidInfo(_Header):
    guid: Final[list[int]]

@type_check_only
class _PortInfo(_Header):
    m_key: Final[int]
    gid_prefix: Final[int]
    lid: Final[int]
    master_sm_lid: Final[int]
    capability_mask: Final[int]
    diag_code: Final[int]
    m_key_lease_period: Final[int]
    local_port_num: Final[int]
    link_width_enabled: Final[int]
    link_width_supported: Final[int]
    link_width_active: Final[int]
    link_speed_supported: Final[int]
    port_state: Final[int]
    port_physical_state: Final[int]
    link_down_default_state: Final[int]
    m_key_protect_bits: Final[int]
    reserved1: Final[int]
    lmc: Final[int]
    link_speed_active: Final[int]
    link_speed_enabled: Final[int]
    neighbor_mtu: Final[int]
    master_sm_sl: Final[int]
    vl_cap: Final[int]
    init_type: Final[int]
    vl_high_limit: Final[int]
    vl_arbitration_high_cap: Final[int]
    vl_arbitration_low_cap: Final[int]
    init_type_reply: Final[int]
    mtu_cap: Final[int]
    vl_stall_count: Final[int]
    hoq_life: Final[int]
    operational_vls: Final[int]
    partition_enforcement_inbound: Final[int]
    partition_enforcement_outbound: Final[int]
    filter_raw_inbound: Final[int]
    filter_raw_outbound: Final[int]
    m_key_violations: Final[int]
    p_key_violations: Final[int]
    q_key_violations: Final[int]
    guid_cap: Final[int]
    client_reregister: Final[int]
    multicast_pkey_trap_suppression_enabled: Final[int]
    subnet_timeout: Final[int]
    reserved2: Final[int]
    resp_time_value: Final[int]
    local_phy_errors: Final[int]
    overrun_errors: Final[int]
    max_credit_hint: Final[int]
    reserved3: Final[int]
    link_round_trip_latency: Final[int]
    capability_mask2: Final[int]
    link_speed_ext_active: Final[int]
    link_speed_ext_supported: Final[int]
    reserved4: Final[int]
    link_speed_ext_enabled: Final[int]
    link_speed_ext_active2: Final[int]
    link_speed_ext_supported2: Final[int]
    link_speed_ext_enabled2: Final[int]

@type_check_only
class _PkeyTable(_Header):
    pkey: Final[list[int]]

@type_check_only
class _SlToVlMappingTable(_Header):
    vl: Final[list[int]]

@type_check_only
class _VlArbitrationTable(_Header):
    entries: Final[list[_VlArbitrationTableInEntries]]

@type_check_only
class _VlArbitrationTableInEntries(_Header):
    reserved: Final[int]
    vl: Final[int]
    weight: Final[int]

@type_check_only
class _LinearForwardingTable(_Header):
    port: Final[list[int]]

@type_check_only
class _RandomForwardingTable(_Header):
    entries: Final[list[_RandomForwardingTableInEntries]]

@type_check_only
class _RandomForwardingTableInEntries(_Header):
    lid: Final[int]
    valid: Final[int]
    lmc: Final[int]
    reserved: Final[int]
    port: Final[int]

@type_check_only
class _MulticastForwardingTable(_Header):
    port_mask: Final[list[int]]

@type_check_only
class _LinkSpeedWidthPairsTable(_Header):
    num_tables: Final[int]
    port_mask: Final[builtins.bytes]
    speed_2_5: Final[int]
    reserved1: Final[int]
    speed_5: Final[int]
    reserved2: Final[int]
    speed_10: Final[int]
    reserved3: Final[int]
    reserved4: Final[builtins.bytes]

@type_check_only
class _SmInfo(_Header):
    guid: Final[int]
    sm_key: Final[int]
    act_count: Final[int]
    priority: Final[int]
    sm_state: Final[int]

@type_check_only
class _VendorDiag(_Header):
    next_index: Final[int]
    diag_data: Final[builtins.bytes]

@type_check_only
class _LedInfo(_Header):
    led_mask: Final[int]
    reserved: Final[int]

@type_check_only
class _PortInfoExtended(_Header):
    capability_mask: Final[int]
    fec_mode_active: Final[int]
    fdr_fec_mode_supported: Final[int]
    fdr_fec_mode_enabled: Final[int]
    edr_fec_mode_supported: Final[int]
    edr_fec_mode_enabled: Final[int]
    hdr_fec_mode_supported: Final[int]
    hdr_fec_mode_enabled: Final[int]
    ndr_fec_mode_supported: Final[int]
    ndr_fec_mode_enabled: Final[int]
    reserved: Final[builtins.bytes]

@type_check_only
class _MlnxExtPortInfo(_Header):
    reserved1: Final[int]
    state_change_enable: Final[int]
    reserved2: Final[int]
    link_speed_supported: Final[int]
    reserved3: Final[int]
    link_speed_enabled: Final[int]
    reserved4: Final[int]
    link_speed_active: Final[int]
    reserved5: Final[builtins.bytes]

@type_check_only
class _NodeRecord(_Header):
    lid: Final[int]
    reserved1: Final[int]
    node_info: Final[_NodeRecordInNodeInfo]
    node_description: Final[_NodeRecordInNodeDescription]
    reserved2: Final[int]

@type_check_only
class _NodeRecordInNodeInfo(_Header):
    base_version: Final[int]
    class_version: Final[int]
    node_type: Final[int]
    num_ports: Final[int]
    system_image_guid: Final[int]
    node_guid: Final[int]
    port_guid: Final[int]
    partition_cap: Final[int]
    device_id: Final[int]
    revision: Final[int]
    local_port_num: Final[int]
    vendor_id: Final[int]

@type_check_only
class _NodeRecordInNodeDescription(_Header):
    node_string: Final[str]

@type_check_only
class _PortInfoRecord(_Header):
    endport_lid: Final[int]
    port_num: Final[int]
    options: Final[int]
    port_info: Final[_PortInfoRecordInPortInfo]
    reserved: Final[int]

@type_check_only
class _PortInfoRecordInPortInfo(_Header):
    m_key: Final[int]
    gid_prefix: Final[int]
    lid: Final[int]
    master_sm_lid: Final[int]
    capability_mask: Final[int]
    diag_code: Final[int]
    m_key_lease_period: Final[int]
    local_port_num: Final[int]
    link_width_enabled: Final[int]
    link_width_supported: Final[int]
    link_width_active: Final[int]
    link_speed_supported: Final[int]
    port_state: Final[int]
    port_physical_state: Final[int]
    link_down_default_state: Final[int]
    m_key_protect_bits: Final[int]
    reserved1: Final[int]
    lmc: Final[int]
    link_speed_active: Final[int]
    link_speed_enabled: Final[int]
    neighbor_mtu: Final[int]
    master_sm_sl: Final[int]
    vl_cap: Final[int]
    init_type: Final[int]
    vl_high_limit: Final[int]
    vl_arbitration_high_cap: Final[int]
    vl_arbitration_low_cap: Final[int]
    init_type_reply: Final[int]
    mtu_cap: Final[int]
    vl_stall_count: Final[int]
    hoq_life: Final[int]
    operational_vls: Final[int]
    partition_enforcement_inbound: Final[int]
    partition_enforcement_outbound: Final[int]
    filter_raw_inbound: Final[int]
    filter_raw_outbound: Final[int]
    m_key_violations: Final[int]
    p_key_violations: Final[int]
    q_key_violations: Final[int]
    guid_cap: Final[int]
    client_reregister: Final[int]
    multicast_pkey_trap_suppression_enabled: Final[int]
    subnet_timeout: Final[int]
    reserved2: Final[int]
    resp_time_value: Final[int]
    local_phy_errors: Final[int]
    overrun_errors: Final[int]
    max_credit_hint: Final[int]
    reserved3: Final[int]
    link_round_trip_latency: Final[int]
    capability_mask2: Final[int]
    link_speed_ext_active: Final[int]
    link_speed_ext_supported: Final[int]
    reserved4: Final[int]
    link_speed_ext_enabled: Final[int]
    link_speed_ext_active2: Final[int]
    link_speed_ext_supported2: Final[int]
    link_speed_ext_enabled2: Final[int]

@type_check_only
class _SlToVlMappingTableRecord(_Header):
    lid: Final[int]
    input_port_num: Final[int]
    output_port_num: Final[int]
    reserved: Final[int]
    table: Final[_SlToVlMappingTableRecordInTable]

@type_check_only
class _SlToVlMappingTableRecordInTable(_Header):
    vl: Final[list[int]]

@type_check_only
class _SwitchInfoRecord(_Header):
    lid: Final[int]
    reserved: Final[int]
    switch_info: Final[_SwitchInfoRecordInSwitchInfo]

@type_check_only
class _SwitchInfoRecordInSwitchInfo(_Header):
    linear_fdb_cap: Final[int]
    random_fdb_cap: Final[int]
    multicast_fdb_cap: Final[int]
    linear_fdb_top: Final[int]
    default_port: Final[int]
    default_multicast_primary_port: Final[int]
    default_multicast_not_primary_port: Final[int]
    life_time_value: Final[int]
    port_state_change: Final[int]
    optimized_sl_to_vl_mapping_programming: Final[int]
    lids_per_port: Final[int]
    partition_enforcement_cap: Final[int]
    inbound_enforcement_cap: Final[int]
    outbound_enforcement_cap: Final[int]
    filter_raw_inbound_cap: Final[int]
    filter_raw_outbound_cap: Final[int]
    enhanced_port0: Final[int]
    reserved: Final[int]
    multicast_fdb_top: Final[int]

@type_check_only
class _LinearForwardingTableRecord(_Header):
    lid: Final[int]
    block_num: Final[int]
    reserved: Final[int]
    table: Final[_LinearForwardingTableRecordInTable]

@type_check_only
class _LinearForwardingTableRecordInTable(_Header):
    port: Final[list[int]]

@type_check_only
class _RandomForwardingTableRecord(_Header):
    lid: Final[int]
    block_num: Final[int]
    reserved: Final[int]
    table: Final[_RandomForwardingTableRecordInTable]

@type_check_only
class _RandomForwardingTableRecordInTable(_Header):
    entries: Final[list[_RandomForwardingTableRecordInTableInEntries]]

@type_check_only
class _RandomForwardingTableRecordInTableInEntries(_Header):
    lid: Final[int]
    valid: Final[int]
    lmc: Final[int]
    reserved: Final[int]
    port: Final[int]

@type_check_only
class _MulticastForwardingTableRecord(_Header):
    lid: Final[int]
    position: Final[int]
    reserved1: Final[int]
    block_num: Final[int]
    reserved2: Final[int]
    table: Final[_MulticastForwardingTableRecordInTable]

@type_check_only
class _MulticastForwardingTableRecordInTable(_Header):
    port_mask: Final[list[int]]

@type_check_only
class _SmInfoRecord(_Header):
    lid: Final[int]
    reserved1: Final[int]
    sm_info: Final[_SmInfoRecordInSmInfo]
    reserved2: Final[int]

@type_check_only
class _SmInfoRecordInSmInfo(_Header):
    guid: Final[int]
    sm_key: Final[int]
    act_count: Final[int]
    priority: Final[int]
    sm_state: Final[int]

@type_check_only
class _LinkSpeedWidthPairsTableRecord(_Header):
    table: Final[_LinkSpeedWidthPairsTableRecordInTable]

@type_check_only
class _LinkSpeedWidthPairsTableRecordInTable(_Header):
    num_tables: Final[int]
    port_mask: Final[builtins.bytes]
    speed_2_5: Final[int]
    reserved1: Final[int]
    speed_5: Final[int]
    reserved2: Final[int]
    speed_10: Final[int]
    reserved3: Final[int]
    reserved4: Final[builtins.bytes]

@type_check_only
class _LinkRecord(_Header):
    from_lid: Final[int]
    from_port: Final[int]
    to_port: Final[int]
    to_lid: Final[int]
    reserved: Final[int]

@type_check_only
class _GuidInfoRecord(_Header):
    lid: Final[int]
    block_num: Final[int]
    reserved1: Final[int]
    reserved2: Final[int]
    guid_info: Final[_GuidInfoRecordInGuidInfo]

@type_check_only
class _GuidInfoRecordInGuidInfo(_Header):
    guid: Final[list[int]]

@type_check_only
class _ServiceRecord(_Header):
    service_id: Final[int]
    service_gid: Final[str]
    service_pkey: Final[int]
    reserved: Final[int]
    service_lease: Final[int]
    service_key: Final[builtins.bytes]
    service_name: Final[str]
    service_data8: Final[list[int]]
    service_data16: Final[list[int]]
    service_data32: Final[list[int]]
    service_data64: Final[list[int]]

@type_check_only
class _PkeyTableRecord(_Header):
    lid: Final[int]
    block_num: Final[int]
    port_num: Final[int]
    reserved: Final[int]
    table: Final[_PkeyTableRecordInTable]

@type_check_only
class _PkeyTableRecordInTable(_Header):
    pkey: Final[list[int]]

@type_check_only
class _PathRecord(_Header):
    service_id: Final[int]
    dgid: Final[str]
    sgid: Final[str]
    dlid: Final[int]
    slid: Final[int]
    raw_traffic: Final[int]
    reserved1: Final[int]
    flow_label: Final[int]
    hop_limit: Final[int]
    tclass: Final[int]
    reversible: Final[int]
    numb_path: Final[int]
    pkey: Final[int]
    qos_class: Final[int]
    sl: Final[int]
    mtu_selector: Final[int]
    mtu: Final[int]
    rate_selector: Final[int]
    rate: Final[int]
    packet_life_time_selector: Final[int]
    packet_life_time: Final[int]
    preference: Final[int]
    reserved2: Final[int]

@type_check_only
class _VlArbitrationTableRecord(_Header):
    lid: Final[int]
    output_port_num: Final[int]
    block_num: Final[int]
    reserved: Final[int]
    table: Final[_VlArbitrationTableRecordInTable]

@type_check_only
class _VlArbitrationTableRecordInTable(_Header):
    entries: Final[list[_VlArbitrationTableRecordInTableInEntries]]

@type_check_only
class _VlArbitrationTableRecordInTableInEntries(_Header):
    reserved: Final[int]
    vl: Final[int]
    weight: Final[int]

@type_check_only
class _McMemberRecord(_Header):
    mgid: Final[str]
    port_gid: Final[str]
    qkey: Final[int]
    mlid: Final[int]
    mtu_selector: Final[int]
    mtu: Final[int]
    tclass: Final[int]
    pkey: Final[int]
    rate_selector: Final[int]
    rate: Final[int]
    packet_life_time_selector: Final[int]
    packet_life_time: Final[int]
    sl: Final[int]
    flow_label: Final[int]
    hop_limit: Final[int]
    scope: Final[int]
    join_state: Final[int]
    proxy_join: Final[int]
    reserved: Final[int]

@type_check_only
class _TraceRecord(_Header):
    gid_prefix: Final[int]
    id_generation: Final[int]
    reserved1: Final[int]
    node_type: Final[int]
    node_id: Final[int]
    chassis_id: Final[int]
    entry_port_id: Final[int]
    exit_port_id: Final[int]
    entry_port: Final[int]
    exit_port: Final[int]
    reserved2: Final[int]

@type_check_only
class _MultiPathRecord(_Header):
    raw_traffic: Final[int]
    reserved: Final[int]
    flow_label: Final[int]
    hop_limit: Final[int]
    tclass: Final[int]
    reversible: Final[int]
    numb_path: Final[int]
    pkey: Final[int]
    qos_class: Final[int]
    sl: Final[int]
    mtu_selector: Final[int]
    mtu: Final[int]
    rate_selector: Final[int]
    rate: Final[int]
    packet_life_time_selector: Final[int]
    packet_life_time: Final[int]
    service_id_high: Final[int]
    independence_selector: Final[int]
    gid_scope: Final[int]
    sgid_count: Final[int]
    dgid_count: Final[int]
    service_id_low: Final[int]

@type_check_only
class _ServiceAssociationRecord(_Header):
    service_key: Final[builtins.bytes]
    service_name: Final[str]

@type_check_only
class _PortInfoExtendedRecord(_Header):
    endport_lid: Final[int]
    port_num: Final[int]
    options: Final[int]
    port_info_extended: Final[_PortInfoExtendedRecordInPortInfoExtended]
    reserved: Final[int]

@type_check_only
class _PortInfoExtendedRecordInPortInfoExtended(_Header):
    capability_mask: Final[int]
    fec_mode_active: Final[int]
    fdr_fec_mode_supported: Final[int]
    fdr_fec_mode_enabled: Final[int]
    edr_fec_mode_supported: Final[int]
    edr_fec_mode_enabled: Final[int]
    hdr_fec_mode_supported: Final[int]
    hdr_fec_mode_enabled: Final[int]
    ndr_fec_mode_supported: Final[int]
    ndr_fec_mode_enabled: Final[int]
    reserved: Final[builtins.bytes]

@type_check_only
class _InformInfoRecord(_Header):
    subscriber_gid: Final[str]
    enum: Final[int]
    reserved1: Final[int]
    inform_info: Final[_InformInfoRecordInInformInfo]
    reserved2: Final[int]

@type_check_only
class _InformInfoRecordInInformInfo(_Header):
    gid: Final[str]
    lid_range_begin: Final[int]
    lid_range_end: Final[int]
    reserved1: Final[int]
    is_generic: Final[int]
    subscribe: Final[int]
    type: Final[int]
    trap_number: Final[int]
    qpn: Final[int]
    reserved2: Final[int]
    resp_time_value: Final[int]
    reserved3: Final[int]
    producer_type: Final[int]

@type_check_only
class _CmReq(_Header):
    local_comm_id: Final[int]
    reserved1: Final[int]
    vendor_id: Final[int]
    service_id: Final[int]
    local_ca_guid: Final[int]
    reserved2: Final[int]
    local_qkey: Final[int]
    local_qpn: Final[int]
    responder_resources: Final[int]
    local_eecn: Final[int]
    initiator_depth: Final[int]
    remote_eecn: Final[int]
    remote_cm_response_timeout: Final[int]
    transport_service_type: Final[int]
    end_to_end_flow_control: Final[int]
    starting_psn: Final[int]
    local_cm_response_timeout: Final[int]
    retry_count: Final[int]
    partition_key: Final[int]
    path_mtu: Final[int]
    rdc_exists: Final[int]
    rnr_retry_count: Final[int]
    max_cm_retries: Final[int]
    srq: Final[int]
    extended_transport_type: Final[int]
    primary: Final[_CmReqInPrimary]
    alternate: Final[_CmReqInAlternate]
    private_data: Final[builtins.bytes]

@type_check_only
class _CmReqInPrimary(_Header):
    local_port_lid: Final[int]
    remote_port_lid: Final[int]
    local_port_gid: Final[str]
    remote_port_gid: Final[str]
    flow_label: Final[int]
    reserved1: Final[int]
    packet_rate: Final[int]
    traffic_class: Final[int]
    hop_limit: Final[int]
    sl: Final[int]
    subnet_local: Final[int]
    reserved2: Final[int]
    local_ack_timeout: Final[int]
    reserved3: Final[int]

@type_check_only
class _CmReqInAlternate(_Header):
    local_port_lid: Final[int]
    remote_port_lid: Final[int]
    local_port_gid: Final[str]
    remote_port_gid: Final[str]
    flow_label: Final[int]
    reserved1: Final[int]
    packet_rate: Final[int]
    traffic_class: Final[int]
    hop_limit: Final[int]
    sl: Final[int]
    subnet_local: Final[int]
    reserved2: Final[int]
    local_ack_timeout: Final[int]
    reserved3: Final[int]

@type_check_only
class _CmMra(_Header):
    local_comm_id: Final[int]
    remote_comm_id: Final[int]
    message_mraed: Final[int]
    reserved1: Final[int]
    service_timeout: Final[int]
    reserved2: Final[int]
    private_data: Final[builtins.bytes]

@type_check_only
class _CmRej(_Header):
    local_comm_id: Final[int]
    remote_comm_id: Final[int]
    message_rejected: Final[int]
    reserved1: Final[int]
    reject_info_length: Final[int]
    reserved2: Final[int]
    reason: Final[int]
    ari: Final[builtins.bytes]
    private_data: Final[builtins.bytes]

@type_check_only
class _CmRep(_Header):
    local_comm_id: Final[int]
    remote_comm_id: Final[int]
    local_qkey: Final[int]
    local_qpn: Final[int]
    vendor_id_high: Final[int]
    local_eecn: Final[int]
    vendor_id_middle: Final[int]
    starting_psn: Final[int]
    vendor_id_low: Final[int]
    responder_resources: Final[int]
    initiator_depth: Final[int]
    target_ack_delay: Final[int]
    failover_accepted: Final[int]
    end_to_end_flow_control: Final[int]
    rnr_retry_count: Final[int]
    srq: Final[int]
    reserved: Final[int]
    local_ca_guid: Final[int]
    private_data: Final[builtins.bytes]

@type_check_only
class _CmRtu(_Header):
    local_comm_id: Final[int]
    remote_comm_id: Final[int]
    private_data: Final[builtins.bytes]

@type_check_only
class _CmDreq(_Header):
    local_comm_id: Final[int]
    remote_comm_id: Final[int]
    remote_qpn: Final[int]
    reserved: Final[int]
    private_data: Final[builtins.bytes]

@type_check_only
class _CmDrep(_Header):
    local_comm_id: Final[int]
    remote_comm_id: Final[int]
    private_data: Final[builtins.bytes]

@type_check_only
class _CmSidrReq(_Header):
    request_id: Final[int]
    partition_key: Final[int]
    reserved: Final[int]
    service_id: Final[int]
    private_data: Final[builtins.bytes]

@type_check_only
class _CmSidrRep(_Header):
    request_id: Final[int]
    status: Final[int]
    additional_info_length: Final[int]
    vendor_id_high: Final[int]
    qpn: Final[int]
    vendor_id_low: Final[int]
    service_id: Final[int]
    qkey: Final[int]
    additional_info: Final[builtins.bytes]
    private_data: Final[builtins.bytes]

@type_check_only
class _CmLap(_Header):
    local_comm_id: Final[int]
    remote_comm_id: Final[int]
    reserved1: Final[int]
    remote_qpn: Final[int]
    remote_cm_response_timeout: Final[int]
    reserved2: Final[int]
    reserved3: Final[int]
    local_port_lid: Final[int]
    remote_port_lid: Final[int]
    local_port_gid: Final[str]
    remote_port_gid: Final[str]
    flow_label: Final[int]
    reserved4: Final[int]
    traffic_class: Final[int]
    hop_limit: Final[int]
    reserved5: Final[int]
    packet_rate: Final[int]
    sl: Final[int]
    subnet_local: Final[int]
    reserved6: Final[int]
    local_ack_timeout: Final[int]
    reserved7: Final[int]
    private_data: Final[builtins.bytes]

@type_check_only
class _CmApr(_Header):
    local_comm_id: Final[int]
    remote_comm_id: Final[int]
    additional_info_length: Final[int]
    status: Final[int]
    reserved: Final[int]
    additional_info: Final[builtins.bytes]
    private_data: Final[builtins.bytes]

@type_check_only
class _PortSamplesControl(_Header):
    opcode: Final[int]
    port_select: Final[int]
    tick: Final[int]
    reserved1: Final[int]
    counter_width: Final[int]
    reserved2: Final[int]
    counter_mask: Final[list[int]]
    reserved3: Final[int]
    counter_mask_high: Final[list[int]]
    sample_mechanisms: Final[int]
    reserved4: Final[int]
    sample_status: Final[int]
    option_mask: Final[int]
    vendor_mask: Final[int]
    sample_start: Final[int]
    sample_interval: Final[int]
    tag: Final[int]
    counter_select: Final[list[int]]
    reserved5: Final[int]
    samples_only_option_mask: Final[int]

@type_check_only
class _PortSamplesResult(_Header):
    tag: Final[int]
    reserved: Final[int]
    sample_status: Final[int]
    counter: Final[list[int]]

@type_check_only
class _PortCounters(_Header):
    reserved: Final[int]
    port_select: Final[int]
    counter_select: Final[int]
    symbol_error_counter: Final[int]
    link_error_recovery_counter: Final[int]
    link_downed_counter: Final[int]
    port_rcv_errors: Final[int]
    port_rcv_remote_physical_errors: Final[int]
    port_rcv_switch_relay_errors: Final[int]
    port_xmit_discards: Final[int]
    port_xmit_constraint_errors: Final[int]
    port_rcv_constraint_errors: Final[int]
    counter_select2: Final[int]
    local_link_integrity_errors: Final[int]
    excessive_buffer_overrun_errors: Final[int]
    qp1_dropped: Final[int]
    vl15_dropped: Final[int]
    port_xmit_data: Final[int]
    port_rcv_data: Final[int]
    port_xmit_pkts: Final[int]
    port_rcv_pkts: Final[int]
    port_xmit_wait: Final[int]

@type_check_only
class _PortRcvErrorDetails(_Header):
    reserved: Final[int]
    port_select: Final[int]
    counter_select: Final[int]
    port_local_physical_errors: Final[int]
    port_malformed_packet_errors: Final[int]
    port_buffer_overrun_errors: Final[int]
    port_dlid_mapping_errors: Final[int]
    port_vl_mapping_errors: Final[int]
    port_looping_errors: Final[int]

@type_check_only
class _PortXmitDiscardDetails(_Header):
    reserved: Final[int]
    port_select: Final[int]
    counter_select: Final[int]
    port_inactive_discards: Final[int]
    port_neighbor_mtu_discards: Final[int]
    port_sw_lifetime_limit_discards: Final[int]
    port_sw_hoq_lifetime_limit_discards: Final[int]

@type_check_only
class _PortOpRcvCounters(_Header):
    opcode: Final[int]
    port_select: Final[int]
    counter_select: Final[int]
    port_op_rcv_pkts: Final[int]
    port_op_rcv_data: Final[int]

@type_check_only
class _PortFlowCtlCounters(_Header):
    reserved: Final[int]
    port_select: Final[int]
    counter_select: Final[int]
    port_xmit_flow_pkts: Final[int]
    port_rcv_flow_pkts: Final[int]

@type_check_only
class _PortVlOpPackets(_Header):
    opcode: Final[int]
    port_select: Final[int]
    counter_select: Final[int]
    vl: Final[list[int]]

@type_check_only
class _PortVlOpData(_Header):
    opcode: Final[int]
    port_select: Final[int]
    counter_select: Final[int]
    vl: Final[list[int]]

@type_check_only
class _PortVlXmitFlowCtlUpdateErrors(_Header):
    reserved: Final[int]
    port_select: Final[int]
    counter_select: Final[int]
    vl: Final[list[int]]

@type_check_only
class _PortVlXmitWaitCounters(_Header):
    reserved: Final[int]
    port_select: Final[int]
    counter_select: Final[int]
    vl: Final[list[int]]

@type_check_only
class _PortCountersExtended(_Header):
    reserved: Final[int]
    port_select: Final[int]
    counter_select: Final[int]
    counter_select2: Final[int]
    port_xmit_data: Final[int]
    port_rcv_data: Final[int]
    port_xmit_pkts: Final[int]
    port_rcv_pkts: Final[int]
    port_unicast_xmit_pkts: Final[int]
    port_unicast_rcv_pkts: Final[int]
    port_multicast_xmit_pkts: Final[int]
    port_multicast_rcv_pkts: Final[int]
    symbol_error_counter: Final[int]
    link_error_recovery_counter: Final[int]
    link_downed_counter: Final[int]
    port_rcv_errors: Final[int]
    port_rcv_remote_physical_errors: Final[int]
    port_rcv_switch_relay_errors: Final[int]
    port_xmit_discards: Final[int]
    port_xmit_constraint_errors: Final[int]
    port_rcv_constraint_errors: Final[int]
    local_link_integrity_errors: Final[int]
    excessive_buffer_overrun_errors: Final[int]
    vl15_dropped: Final[int]
    port_xmit_wait: Final[int]
    qp1_dropped: Final[int]

@type_check_only
class _PortExtendedSpeedsCounters(_Header):
    reserved1: Final[int]
    port_select: Final[int]
    reserved2: Final[int]
    counter_select: Final[int]
    sync_header_error_counter: Final[int]
    unknown_block_counter: Final[int]
    error_detection_counter: Final[list[int]]
    fec_correctable_block_counter: Final[list[int]]
    fec_uncorrectable_block_counter: Final[list[int]]
    port_fec_correctable_block_counter: Final[int]
    port_fec_uncorrectable_block_counter: Final[int]
    port_fec_corrected_symbol_counter: Final[int]

@type_check_only
class _SwPortVlCongestion(_Header):
    reserved: Final[int]
    port_select: Final[int]
    counter_select: Final[int]
    vl: Final[list[int]]

@type_check_only
class _PortRcvConCtrl(_Header):
    reserved: Final[int]
    port_select: Final[int]
    counter_select: Final[int]
    port_pkt_rcv_fecn: Final[int]
    port_pkt_rcv_becn: Final[int]

@type_check_only
class _PortSlRcvFecn(_Header):
    reserved: Final[int]
    port_select: Final[int]
    counter_select: Final[int]
    sl: Final[list[int]]

@type_check_only
class _PortSlRcvBecn(_Header):
    reserved: Final[int]
    port_select: Final[int]
    counter_select: Final[int]
    sl: Final[list[int]]

@type_check_only
class _PortXmitConCtrl(_Header):
    reserved: Final[int]
    port_select: Final[int]
    counter_select: Final[int]
    port_xmit_time_cong: Final[int]

@type_check_only
class _PortVlXmitTimeCong(_Header):
    reserved: Final[int]
    port_select: Final[int]
    counter_select: Final[int]
    vl: Final[list[int]]

@type_check_only
class _PortXmitDataSl(_Header):
    reserved: Final[int]
    port_select: Final[int]
    counter_select: Final[int]
    sl: Final[list[int]]

@type_check_only
class _PortRcvDataSl(_Header):
    reserved: Final[int]
    port_select: Final[int]
    counter_select: Final[int]
    sl: Final[list[int]]

@type_check_only
class _CongestionInfo(_Header):
    congestion_info: Final[int]
    control_table_cap: Final[int]
    reserved: Final[int]

@type_check_only
class _CongestionKeyInfo(_Header):
    cc_key: Final[int]
    cc_key_protect_bit: Final[int]
    reserved1: Final[int]
    cc_key_lease_period: Final[int]
    cc_key_violations: Final[int]
    reserved2: Final[int]

@type_check_only
class _CongestionLog(_Header):
    log_type: Final[int]
    congestion_flags: Final[int]

@type_check_only
class _SwitchCongestionSetting(_Header):
    control_map: Final[int]
    victim_mask: Final[builtins.bytes]
    credit_mask: Final[builtins.bytes]
    threshold: Final[int]
    reserved1: Final[int]
    packet_size: Final[int]
    cs_threshold: Final[int]
    reserved2: Final[int]
    cs_return_delay: Final[int]
    marking_rate: Final[int]

@type_check_only
class _SwitchPortCongestionSetting(_Header):
    entries: Final[list[_SwitchPortCongestionSettingInEntries]]

@type_check_only
class _SwitchPortCongestionSettingInEntries(_Header):
    valid: Final[int]
    control_type: Final[int]
    reserved: Final[int]
    threshold: Final[int]
    packet_size: Final[int]
    cong_parm: Final[int]

@type_check_only
class _CaCongestionSetting(_Header):
    port_control: Final[int]
    control_map: Final[int]
    entries: Final[list[_CaCongestionSettingInEntries]]

@type_check_only
class _CaCongestionSettingInEntries(_Header):
    ccti_timer: Final[int]
    ccti_increase: Final[int]
    trigger_threshold: Final[int]
    ccti_min: Final[int]
    reserved: Final[int]

@type_check_only
class _CongestionControlTable(_Header):
    ccti_limit: Final[int]
    reserved: Final[int]
    entries: Final[list[_CongestionControlTableInEntries]]

@type_check_only
class _CongestionControlTableInEntries(_Header):
    shift: Final[int]
    multiplier: Final[int]

@type_check_only
class _TimeStamp(_Header):
    time_stamp: Final[int]

@type_check_only
class _NvmeCmReq(_Header):
    recfmt: Final[int]
    qid: Final[int]
    hrqsize: Final[int]
    hsqsize: Final[int]
    cntlid: Final[int]
    reserved: Final[builtins.bytes]

@type_check_only
class _NvmeCmRep(_Header):
    recfmt: Final[int]
    crqsize: Final[int]
    reserved: Final[builtins.bytes]

@type_check_only
class _NvmeCmRej(_Header):
    recfmt: Final[int]
    reason: Final[int]

@type_check_only
class _NvmeCqe(_Header):
    result: Final[int]
    sqhd: Final[int]
    sqid: Final[int]
    cid: Final[int]
    phase: Final[int]
    status: Final[int]
    crd: Final[int]
    more: Final[int]
    dnr: Final[int]

@type_check_only
class _Nvme(_Header):
    opcode: Final[int]
    psdt: Final[int]
    reserved: Final[int]
    fuse: Final[int]
    cid: Final[int]
    nsid: Final[int]
    cdw2: Final[int]
    cdw3: Final[int]
    mptr: Final[int]

@type_check_only
class _NvmeAdmin(_Header):
    opcode: Final[int]
    psdt: Final[int]
    reserved: Final[int]
    fuse: Final[int]
    cid: Final[int]
    nsid: Final[int]
    cdw2: Final[int]
    cdw3: Final[int]
    mptr: Final[int]

@type_check_only
class _NvmeFabrics(_Header):
    opcode: Final[int]
    psdt: Final[int]
    reserved1: Final[int]
    fuse: Final[int]
    cid: Final[int]
    fctype: Final[int]
    reserved2: Final[builtins.bytes]

@type_check_only
class _NvmeSgl(_Header):
    offset: Final[int]
    len: Final[int]
    reserved: Final[int]
    type: Final[int]

@type_check_only
class _NvmeKeyedSgl(_Header):
    va: Final[int]
    len: Final[int]
    rkey: Final[int]
    type: Final[int]

@type_check_only
class _NvmeRw(_Header):
    slba: Final[int]
    nlb: Final[int]
    control: Final[int]
    dsm: Final[int]
    reftag: Final[int]
    apptag: Final[int]
    appmask: Final[int]

@type_check_only
class _NvmeConnect(_Header):
    recfmt: Final[int]
    qid: Final[int]
    sqsize: Final[int]
    cattr: Final[int]
    reserved1: Final[int]
    kato: Final[int]
    reserved2: Final[builtins.bytes]

@type_check_only
class _NvmeProperty(_Header):
    attrib: Final[int]
    reserved1: Final[int]
    offset: Final[int]
    value: Final[int]
    reserved2: Final[builtins.bytes]

@type_check_only
class _NvmeIdentify(_Header):
    cns: Final[int]
    reserved1: Final[int]
    cntid: Final[int]
    cns_specific: Final[int]
    csi: Final[int]
    reserved2: Final[builtins.bytes]

@type_check_only
class _NvmeLog(_Header):
    lid: Final[int]
    rae: Final[int]
    lsp: Final[int]
    numd: Final[int]
    lsi: Final[int]
    offset: Final[int]
    cdw14: Final[int]
    reserved: Final[int]

@type_check_only
class _NvmeFeatures(_Header):
    fid: Final[int]
    select: Final[int]
    value: Final[int]
    specific: Final[builtins.bytes]

@type_check_only
class _NvmeCdw(_Header):
    cdw10: Final[int]
    cdw11: Final[int]
    cdw12: Final[int]
    cdw13: Final[int]
    cdw14: Final[int]
    cdw15: Final[int]

@type_check_only
class _NvmeConnectData(_Header):
    hostid: Final[builtins.bytes]
    cntlid: Final[int]
    reserved1: Final[builtins.bytes]
    subnqn: Final[str]
    hostnqn: Final[str]
    reserved2: Final[builtins.bytes]

@type_check_only
class _SrpLoginReq(_Header):
    opcode: Final[int]
    reserved1: Final[builtins.bytes]
    tag: Final[int]
    req_it_iu_len: Final[int]
    reserved2: Final[int]
    req_buf_fmt: Final[int]
    req_flags: Final[int]
    reserved3: Final[int]
    imm_data_offset: Final[int]
    reserved4: Final[int]
    initiator_port_id: Final[builtins.bytes]
    target_port_id: Final[builtins.bytes]

@type_check_only
class _SrpLoginRdma(_Header):
    tag: Final[int]
    req_buf_fmt: Final[int]
    req_flags: Final[int]
    opcode: Final[int]
    req_it_iu_len: Final[int]
    initiator_port_id: Final[builtins.bytes]
    target_port_id: Final[builtins.bytes]
    imm_data_offset: Final[int]
    reserved: Final[builtins.bytes]

@type_check_only
class _SrpLoginRsp(_Header):
    opcode: Final[int]
    reserved1: Final[int]
    req_lim_delta: Final[int]
    tag: Final[int]
    max_it_iu_len: Final[int]
    max_ti_iu_len: Final[int]
    buf_fmt: Final[int]
    rsp_flags: Final[int]
    reserved2: Final[builtins.bytes]

@type_check_only
class _SrpLoginRej(_Header):
    opcode: Final[int]
    reserved1: Final[int]
    reason: Final[int]
    tag: Final[int]
    reserved2: Final[builtins.bytes]
    buf_fmt: Final[int]
    reserved3: Final[builtins.bytes]

@type_check_only
class _SrpCmd(_Header):
    opcode: Final[int]
    sol_not: Final[int]
    reserved1: Final[int]
    data_out_fmt: Final[int]
    data_in_fmt: Final[int]
    data_out_desc_cnt: Final[int]
    data_in_desc_cnt: Final[int]
    tag: Final[int]
    reserved2: Final[int]
    lun: Final[int]
    reserved3: Final[int]
    task_attr: Final[int]
    reserved4: Final[int]
    add_cdb_len: Final[int]

@type_check_only
class _SrpRsp(_Header):
    opcode: Final[int]
    sol_not: Final[int]
    reserved1: Final[int]
    req_lim_delta: Final[int]
    tag: Final[int]
    reserved2: Final[int]
    data_in_under: Final[int]
    data_in_over: Final[int]
    data_out_under: Final[int]
    data_out_over: Final[int]
    sense_valid: Final[int]
    response_valid: Final[int]
    status: Final[int]
    data_out_res_cnt: Final[int]
    data_in_res_cnt: Final[int]
    sense_data_len: Final[int]
    resp_data_len: Final[int]

@type_check_only
class _SrpTskMgmt(_Header):
    opcode: Final[int]
    sol_not: Final[int]
    reserved1: Final[builtins.bytes]
    tag: Final[int]
    reserved2: Final[int]
    lun: Final[int]
    reserved3: Final[int]
    tsk_mgmt_func: Final[int]
    reserved4: Final[int]
    task_tag: Final[int]
    reserved5: Final[builtins.bytes]

@type_check_only
class _SrpControl(_Header):
    opcode: Final[int]
    sol_not: Final[int]
    reserved: Final[int]
    value: Final[int]
    tag: Final[int]

@type_check_only
class _SrpResponseData(_Header):
    reserved: Final[int]
    code: Final[int]

@type_check_only
class _IserCm(_Header):
    no_zero_based_va: Final[int]
    no_send_invalidate: Final[int]
    reserved: Final[int]

@type_check_only
class _IserHello(_Header):
    opcode: Final[int]
    reserved: Final[int]
    reject: Final[int]
    max_version: Final[int]
    min_version: Final[int]
    read_depth: Final[int]

@type_check_only
class _Iser(_Header):
    opcode: Final[int]
    write_valid: Final[int]
    read_valid: Final[int]
    reserved: Final[int]
    write_stag: Final[int]
    write_va: Final[int]
    read_stag: Final[int]
    read_va: Final[int]

@type_check_only
class _IscsiCmd(_Header):
    reserved1: Final[int]
    immediate: Final[int]
    opcode: Final[int]
    final: Final[int]
    read: Final[int]
    write: Final[int]
    reserved2: Final[int]
    attr: Final[int]
    reserved3: Final[int]
    ahs_len: Final[int]
    data_len: Final[int]
    lun: Final[int]
    itt: Final[int]
    transfer_len: Final[int]
    cmd_sn: Final[int]
    exp_stat_sn: Final[int]

@type_check_only
class _IscsiRsp(_Header):
    reserved1: Final[int]
    immediate: Final[int]
    opcode: Final[int]
    final: Final[int]
    reserved2: Final[int]
    read_overflow: Final[int]
    read_underflow: Final[int]
    overflow: Final[int]
    underflow: Final[int]
    reserved3: Final[int]
    response: Final[int]
    status: Final[int]
    ahs_len: Final[int]
    data_len: Final[int]
    reserved4: Final[builtins.bytes]
    itt: Final[int]
    snack_tag: Final[int]
    stat_sn: Final[int]
    exp_cmd_sn: Final[int]
    max_cmd_sn: Final[int]
    exp_data_sn: Final[int]
    read_residual: Final[int]
    residual: Final[int]

@type_check_only
class _IscsiLogin(_Header):
    reserved1: Final[int]
    immediate: Final[int]
    opcode: Final[int]
    transit: Final[int]
    continues: Final[int]
    reserved2: Final[int]
    csg: Final[int]
    nsg: Final[int]
    version_max: Final[int]
    version_min: Final[int]
    ahs_len: Final[int]
    data_len: Final[int]
    isid: Final[int]
    tsih: Final[int]
    itt: Final[int]
    cid: Final[int]
    reserved3: Final[int]
    sn: Final[int]
    exp_sn: Final[int]
    max_cmd_sn: Final[int]
    status: Final[int]
    reserved4: Final[builtins.bytes]

@type_check_only
class _Iscsi(_Header):
    reserved1: Final[int]
    immediate: Final[int]
    opcode: Final[int]
    final: Final[int]
    function: Final[int]
    response: Final[int]
    reserved2: Final[int]
    ahs_len: Final[int]
    data_len: Final[int]
    lun: Final[int]
    itt: Final[int]
    ttt: Final[int]
    sn: Final[int]
    exp_sn: Final[int]
    max_cmd_sn: Final[int]
    data_sn: Final[int]
    buffer_offset: Final[int]
    specific: Final[int]

@type_check_only
class _IscsiSense(_Header):
    len: Final[int]

@type_check_only
class _Scsi(_Header):
    opcode: Final[int]
    parameters: Final[builtins.bytes]

@type_check_only
class _ScsiRw6(_Header):
    opcode: Final[int]
    reserved1: Final[int]
    lba: Final[int]
    blocks: Final[int]
    control: Final[int]
    reserved2: Final[builtins.bytes]

@type_check_only
class _ScsiRw10(_Header):
    opcode: Final[int]
    flags: Final[int]
    lba: Final[int]
    group: Final[int]
    blocks: Final[int]
    control: Final[int]
    reserved: Final[builtins.bytes]

@type_check_only
class _ScsiRw12(_Header):
    opcode: Final[int]
    flags: Final[int]
    lba: Final[int]
    blocks: Final[int]
    group: Final[int]
    control: Final[int]
    reserved: Final[int]

@type_check_only
class _ScsiRw16(_Header):
    opcode: Final[int]
    flags: Final[int]
    lba: Final[int]
    blocks: Final[int]
    group: Final[int]
    control: Final[int]

@type_check_only
class _ScsiInquiry(_Header):
    opcode: Final[int]
    reserved1: Final[int]
    evpd: Final[int]
    page: Final[int]
    allocation_len: Final[int]
    control: Final[int]
    reserved2: Final[builtins.bytes]

@type_check_only
class _ScsiSense(_Header):
    valid: Final[int]
    response_code: Final[int]
    reserved: Final[int]
    flags: Final[int]
    key: Final[int]
    information: Final[int]
    additional_len: Final[int]
    command_specific: Final[int]
    asc: Final[int]
    ascq: Final[int]
    fru: Final[int]
    key_specific: Final[int]

@type_check_only
class _ScsiDescriptorSense(_Header):
    reserved1: Final[int]
    response_code: Final[int]
    reserved2: Final[int]
    key: Final[int]
    asc: Final[int]
    ascq: Final[int]
    reserved3: Final[int]
    additional_len: Final[int]

@type_check_only
class _SrpIndirect(_Header):
    table: Final[_SrpIndirectInTable]
    total_len: Final[int]

@type_check_only
class _SrpIndirectInTable(_Header):
    va: Final[int]
    rkey: Final[int]
    len: Final[int]

@type_check_only
class _SrpDirect(_Header):
    va: Final[int]
    rkey: Final[int]
    len: Final[int]

@type_check_only
class _SrpImmediate(_Header):
    len: Final[int]

@type_check_only
class _RpcrdmaCm(_Header):
    magic: Final[int]
    version: Final[int]
    reserved: Final[int]
    remote_invalidate: Final[int]
    send_size: Final[int]
    receive_size: Final[int]

@type_check_only
class _Rpcrdma(_Header):
    xid: Final[int]
    version: Final[int]
    credits: Final[int]
    type: Final[int]

@type_check_only
class _RpcrdmaError(_Header):
    code: Final[int]

@type_check_only
class _RpcrdmaRead(_Header):
    present: Final[int]
    position: Final[int]
    segment: Final[_RpcrdmaReadInSegment]

@type_check_only
class _RpcrdmaReadInSegment(_Header):
    rkey: Final[int]
    len: Final[int]
    va: Final[int]

@type_check_only
class _RpcrdmaReadEnd(_Header):
    present: Final[int]

@type_check_only
class _RpcrdmaWrite(_Header):
    present: Final[int]
    segments: Final[int]

@type_check_only
class _RpcrdmaSegment(_Header):
    rkey: Final[int]
    len: Final[int]
    va: Final[int]

@type_check_only
class _RpcrdmaWriteEnd(_Header):
    present: Final[int]

@type_check_only
class _RpcrdmaReply(_Header):
    present: Final[int]
    segments: Final[int]

@type_check_only
class _RpcrdmaNoReply(_Header):
    present: Final[int]

@type_check_only
class _RpcrdmaReplySegment(_Header):
    segment: Final[_RpcrdmaReplySegmentInSegment]

@type_check_only
class _RpcrdmaReplySegmentInSegment(_Header):
    rkey: Final[int]
    len: Final[int]
    va: Final[int]

@type_check_only
class _RpcCall(_Header):
    xid: Final[int]
    type: Final[int]
    rpc_version: Final[int]
    program: Final[int]
    version: Final[int]

@type_check_only
class _RpcReply(_Header):
    xid: Final[int]
    type: Final[int]
    denied: Final[int]

@type_check_only
class _Nfs3(_Header):
    procedure: Final[int]

@type_check_only
class _RpcProcedure(_Header):
    number: Final[int]

@type_check_only
class _RpcCred(_Header):
    flavor: Final[int]
    len: Final[int]

@type_check_only
class _RpcAuthSys(_Header):
    stamp: Final[int]
    name_len: Final[int]
    uid: Final[int]
    gid: Final[int]
    groups: Final[int]

@type_check_only
class _RpcVerf(_Header):
    flavor: Final[int]
    len: Final[int]

@type_check_only
class _RpcAccept(_Header):
    status: Final[int]

@type_check_only
class _NfsReply(_Header):
    status: Final[int]

@type_check_only
class _Nfs4Tag(_Header):
    len: Final[int]

@type_check_only
class _Nfs4Compound(_Header):
    minor_version: Final[int]
    operations: Final[int]

@type_check_only
class _Nfs4Results(_Header):
    count: Final[int]

@type_check_only
class _NfsFh(_Header):
    len: Final[int]

@type_check_only
class _NfsName(_Header):
    len: Final[int]

@type_check_only
class _Nfs3Range(_Header):
    offset: Final[int]
    count: Final[int]

@type_check_only
class _Nfs3Write(_Header):
    stable: Final[int]
    len: Final[int]

@type_check_only
class _Nfs4Op(_Header):
    opcode: Final[int]

@type_check_only
class _Nfs4Read(_Header):
    stateid: Final[builtins.bytes]
    offset: Final[int]
    count: Final[int]

@type_check_only
class _Nfs4Write(_Header):
    stateid: Final[builtins.bytes]
    offset: Final[int]
    stable: Final[int]
    len: Final[int]

@type_check_only
class _Nfs4Result(_Header):
    opcode: Final[int]
    status: Final[int]

@type_check_only
class _NfsReadResult(_Header):
    eof: Final[int]
    len: Final[int]

@type_check_only
class _NfsWriteResult(_Header):
    count: Final[int]
    committed: Final[int]

@type_check_only
class _Xdr(_Header):
    word: Final[int]

@type_check_only
class _SmbdNegotiateReq(_Header):
    min_version: Final[int]
    max_version: Final[int]
    reserved: Final[int]
    credits_requested: Final[int]
    preferred_send_size: Final[int]
    max_receive_size: Final[int]
    max_fragmented_size: Final[int]

@type_check_only
class _SmbdNegotiateRsp(_Header):
    min_version: Final[int]
    max_version: Final[int]
    negotiated_version: Final[int]
    reserved: Final[int]
    credits_requested: Final[int]
    credits_granted: Final[int]
    status: Final[int]
    max_read_write_size: Final[int]
    preferred_send_size: Final[int]
    max_receive_size: Final[int]
    max_fragmented_size: Final[int]

@type_check_only
class _Smbd(_Header):
    credits_requested: Final[int]
    credits_granted: Final[int]
    flags: Final[int]
    reserved: Final[int]
    remaining_len: Final[int]
    data_offset: Final[int]
    data_len: Final[int]

@type_check_only
class _SmbdPadding(_Header):
    fill: Final[int]

@type_check_only
class _Smb2(_Header):
    protocol_id: Final[int]
    structure_size: Final[int]
    credit_charge: Final[int]
    status: Final[int]
    command: Final[int]
    credits: Final[int]
    response: Final[int]
    is_async: Final[int]
    related: Final[int]
    signed: Final[int]
    flags: Final[int]
    next_command: Final[int]
    message_id: Final[int]
    process_id: Final[int]
    tree_id: Final[int]
    session_id: Final[int]
    signature: Final[builtins.bytes]

@type_check_only
class _Smb2Create(_Header):
    structure_size: Final[int]
    security_flags: Final[int]
    oplock_level: Final[int]
    impersonation_level: Final[int]
    reserved: Final[builtins.bytes]
    desired_access: Final[int]
    file_attributes: Final[int]
    share_access: Final[int]
    disposition: Final[int]
    options: Final[int]
    name_offset: Final[int]
    name_len: Final[int]
    contexts_offset: Final[int]
    contexts_len: Final[int]

@type_check_only
class _Smb2Read(_Header):
    structure_size: Final[int]
    padding: Final[int]
    flags: Final[int]
    len: Final[int]
    offset: Final[int]
    file_id: Final[builtins.bytes]
    minimum_count: Final[int]
    channel: Final[int]
    remaining_bytes: Final[int]
    channel_info_offset: Final[int]
    channel_info_len: Final[int]

@type_check_only
class _Smb2Write(_Header):
    structure_size: Final[int]
    data_offset: Final[int]
    len: Final[int]
    offset: Final[int]
    file_id: Final[builtins.bytes]
    channel: Final[int]
    remaining_bytes: Final[int]
    channel_info_offset: Final[int]
    channel_info_len: Final[int]
    flags: Final[int]

@type_check_only
class _Smb2ReadRsp(_Header):
    structure_size: Final[int]
    data_offset: Final[int]
    reserved: Final[int]
    len: Final[int]
    remaining_bytes: Final[int]
    flags: Final[int]

@type_check_only
class _Smb2WriteRsp(_Header):
    structure_size: Final[int]
    reserved1: Final[int]
    count: Final[int]
    reserved2: Final[builtins.bytes]

@type_check_only
class _SmbdBuffer(_Header):
    va: Final[int]
    rkey: Final[int]
    len: Final[int]

@type_check_only
class _Sdp(_Header):
    mid: Final[int]
    flags: Final[int]
    bufs: Final[int]
    len: Final[int]
    mseq: Final[int]
    mseq_ack: Final[int]

@type_check_only
class _SdpHello(_Header):
    major_version: Final[int]
    minor_version: Final[int]
    ip_version: Final[int]
    capabilities: Final[int]
    reserved1: Final[int]
    max_adverts: Final[int]
    desired_remote_receive_size: Final[int]
    local_receive_size: Final[int]
    port: Final[int]
    reserved2: Final[int]
    src: Final[str]
    dst: Final[str]

@type_check_only
class _SdpHelloAck(_Header):
    major_version: Final[int]
    minor_version: Final[int]
    reserved1: Final[int]
    capabilities: Final[int]
    reserved2: Final[int]
    max_adverts: Final[int]
    receive_size: Final[int]

@type_check_only
class _SdpSrcAvail(_Header):
    len: Final[int]
    rkey: Final[int]
    va: Final[int]

@type_check_only
class _SdpSinkAvail(_Header):
    len: Final[int]
    rkey: Final[int]
    va: Final[int]
    non_discards: Final[int]

@type_check_only
class _SdpSize(_Header):
    bytes: Final[int]

@type_check_only
class Fields(Settings, total=False):
    eth_dst: Text
    eth_src: Text
    eth_type: Number
    vlan_pcp: Number
    vlan_dei: Number
    vlan_id: Number
    vlan_type: Number
    ip_version: Number
    ip_ihl: Number
    ip_dscp: Number
    ip_ecn: Number
    ip_len: Number
    ip_id: Number
    ip_reserved: Number
    ip_df: Number
    ip_mf: Number
    ip_frag_offset: Number
    ip_ttl: Number
    ip_proto: Number
    ip_checksum: Number
    ip_src: Text
    ip_dst: Text
    ip_flow: Number
    udp_sport: Number
    udp_dport: Number
    udp_len: Number
    udp_checksum: Number
    pfc_opcode: Number
    pfc_reserved: Number
    pfc_enable: Number
    pfc_quanta: Number
    pause_opcode: Number
    pause_quanta: Number
    lrh_vl: Number
    lrh_lver: Number
    lrh_sl: Number
    lrh_reserved1: Number
    lrh_lnh: Number
    lrh_dlid: Number
    lrh_reserved2: Number
    lrh_pkt_len: Number
    lrh_slid: Number
    grh_ip_ver: Number
    grh_tclass: Number
    grh_flow: Number
    grh_pay_len: Number
    grh_next_header: Number
    grh_hop_limit: Number
    grh_sgid: Text
    grh_dgid: Text
    rwh_reserved: Number
    rwh_type: Number
    bth_opcode: Number
    bth_se: Number
    bth_mig_req: Number
    bth_pad: Number
    bth_tver: Number
    bth_pkey: Number
    bth_fecn: Number
    bth_becn: Number
    bth_reserved1: Number
    bth_dest_qp: Number
    bth_ack_req: Number
    bth_reserved2: Number
    bth_psn: Number
    bth_ar: Number
    rdeth_reserved: Number
    rdeth_ee_context: Number
    deth_qkey: Number
    deth_reserved: Number
    deth_src_qp: Number
    xrceth_reserved: Number
    xrceth_xrc_srq: Number
    dceth_reserved1: Number
    dceth_session: Number
    dceth_reserved2: Number
    dceth_dci_dct: Number
    dcceth_reserved1: Number
    dcceth_reconnect: Number
    dcceth_sl: Number
    dcceth_psn: Number
    dcceth_reserved2: Number
    dcceth_key: Number
    dc_request_data: Data
    dc_response_data: Data
    feth_reserved: Number
    feth_sel: Number
    feth_plt: Number
    reth_va: Number
    reth_rkey: Number
    reth_len: Number
    atomic_va: Number
    atomic_rkey: Number
    atomic_swap_add: Number
    atomic_compare: Number
    aeth_syndrome: Number
    aeth_msn: Number
    atomic_ack_original: Number
    imm_data: Number
    ieth_rkey: Number
    cnp_reserved: Data
    ipoib_type: Number
    ipoib_reserved: Number
    sll_packet_type: Number
    sll_hardware_type: Number
    sll_address_len: Number
    sll_address: Data
    sll_type: Number
    sll2_type: Number
    sll2_reserved: Number
    sll2_interface: Number
    sll2_hardware_type: Number
    sll2_packet_type: Number
    sll2_address_len: Number
    sll2_address: Data
    outer_eth_dst: Text
    outer_eth_src: Text
    outer_eth_type: Number
    outer_vlan_pcp: Number
    outer_vlan_dei: Number
    outer_vlan_id: Number
    outer_vlan_type: Number
    outer_ip_version: Number
    outer_ip_ihl: Number
    outer_ip_dscp: Number
    outer_ip_ecn: Number
    outer_ip_len: Number
    outer_ip_id: Number
    outer_ip_reserved: Number
    outer_ip_df: Number
    outer_ip_mf: Number
    outer_ip_frag_offset: Number
    outer_ip_ttl: Number
    outer_ip_proto: Number
    outer_ip_checksum: Number
    outer_ip_src: Text
    outer_ip_dst: Text
    outer_ip_flow: Number
    outer_udp_sport: Number
    outer_udp_dport: Number
    outer_udp_len: Number
    outer_udp_checksum: Number
    vxlan_flags: Number
    vxlan_reserved1: Number
    vxlan_vni: Number
    vxlan_reserved2: Number
    geneve_version: Number
    geneve_options_len: Number
    geneve_oam: Number
    geneve_critical: Number
    geneve_reserved1: Number
    geneve_type: Number
    geneve_vni: Number
    geneve_reserved2: Number
    mpls_label: Number
    mpls_tc: Number
    mpls_bottom: Number
    mpls_ttl: Number
    mpls_control_reserved: Number
    mpls_control_sequence: Number
    srh_proto: Number
    srh_len: Number
    srh_type: Number
    srh_segments_left: Number
    srh_last_entry: Number
    srh_flags: Number
    srh_tag: Number
    srh_segment_address: Text
    gre_has_checksum: Number
    gre_has_routing: Number
    gre_has_key: Number
    gre_has_sequence: Number
    gre_reserved: Number
    gre_version: Number
    gre_type: Number
    gre_checksum_checksum: Number
    gre_checksum_reserved: Number
    gre_key_key: Number
    gre_sequence_number: Number
    erspan2_version: Number
    erspan2_vlan: Number
    erspan2_cos: Number
    erspan2_encapsulation: Number
    erspan2_truncated: Number
    erspan2_session: Number
    erspan2_reserved: Number
    erspan2_index: Number
    erspan3_version: Number
    erspan3_vlan: Number
    erspan3_cos: Number
    erspan3_bso: Number
    erspan3_truncated: Number
    erspan3_session: Number
    erspan3_timestamp: Number
    erspan3_sgt: Number
    erspan3_pdu: Number
    erspan3_frame_type: Number
    erspan3_hardware_id: Number
    erspan3_direction: Number
    erspan3_granularity: Number
    erspan3_has_platform: Number
    erspan_platform_data: Data
    mellanox_mirror_data: Data
    mad_base_version: Number
    mad_class: Number
    mad_class_version: Number
    mad_method: Number
    mad_status: Number
    mad_class_specific: Number
    mad_tid: Number
    mad_attr: Number
    mad_reserved: Number
    mad_attr_mod: Number
    smp_m_key: Number
    smp_dr_slid: Number
    smp_dr_dlid: Number
    smp_reserved: Data
    dr_smp_direction: Number
    dr_smp_status: Number
    dr_smp_hop_pointer: Number
    dr_smp_hop_count: Number
    smp_data_bytes: Data
    dr_path: Number
    dr_return_path: Number
    rmpp_version: Number
    rmpp_type: Number
    rmpp_response_time: Number
    rmpp_last: Number
    rmpp_first: Number
    rmpp_active: Number
    rmpp_status: Number
    rmpp_segment: Number
    rmpp_payload_length: Number
    sa_sm_key: Number
    sa_attr_offset: Number
    sa_reserved: Number
    sa_component_mask: Number
    pma_pm_key: Number
    pma_reserved: Data
    cc_cc_key: Number
    cc_log_data: Data
    vendor_reserved: Number
    vendor_oui: Number
    device_class_header: Data
    cm_service_reserved: Number
    cm_service_port_space: Number
    cm_service_port: Number
    cm_ipv4_version: Number
    cm_ipv4_ip_version: Number
    cm_ipv4_reserved1: Number
    cm_ipv4_sport: Number
    cm_ipv4_reserved2: Data
    cm_ipv4_src: Text
    cm_ipv4_reserved3: Data
    cm_ipv4_dst: Text
    cm_ipv6_version: Number
    cm_ipv6_ip_version: Number
    cm_ipv6_reserved: Number
    cm_ipv6_sport: Number
    cm_ipv6_src: Text
    cm_ipv6_dst: Text
    trap_64_reserved: Number
    trap_64_gid: Text
    trap_68_component_mask: Number
    trap_68_wait_for_repath: Number
    trap_68_reserved: Number
    trap_128_lid: Number
    trap_129_reserved: Number
    trap_129_lid: Number
    trap_129_port: Number
    trap_144_reserved1: Number
    trap_144_lid: Number
    trap_144_reserved2: Number
    trap_144_other_local_changes: Number
    trap_144_capability_mask: Number
    trap_144_reserved3: Number
    trap_144_capability_mask2_change: Number
    trap_144_hierarchy_info_change: Number
    trap_144_sm_priority_change: Number
    trap_144_link_speed_enabled_change: Number
    trap_144_link_width_enabled_change: Number
    trap_144_node_description_change: Number
    trap_144_capability_mask2: Number
    trap_145_reserved1: Number
    trap_145_lid: Number
    trap_145_reserved2: Number
    trap_145_system_image_guid: Number
    trap_256_reserved1: Number
    trap_256_lid: Number
    trap_256_dr_slid: Number
    trap_256_method: Number
    trap_256_reserved2: Number
    trap_256_attr: Number
    trap_256_attr_mod: Number
    trap_256_m_key: Number
    trap_256_reserved3: Number
    trap_256_dr_notice: Number
    trap_256_dr_path_truncated: Number
    trap_256_dr_hop_count: Number
    trap_256_dr_return_path: Number
    trap_257_reserved1: Number
    trap_257_lid1: Number
    trap_257_lid2: Number
    trap_257_key: Number
    trap_257_sl: Number
    trap_257_reserved2: Number
    trap_257_qp1: Number
    trap_257_reserved3: Number
    trap_257_qp2: Number
    trap_257_gid1: Text
    trap_257_gid2: Text
    trap_259_data_valid: Number
    trap_259_lid1: Number
    trap_259_lid2: Number
    trap_259_pkey: Number
    trap_259_sl: Number
    trap_259_reserved1: Number
    trap_259_qp1: Number
    trap_259_reserved2: Number
    trap_259_qp2: Number
    trap_259_gid1: Text
    trap_259_gid2: Text
    trap_259_switch_lid: Number
    trap_259_port: Number
    sdgid_gid: Text
    switch_log_log_events_counter: Number
    switch_log_current_time_stamp: Number
    switch_log_port_map: Data
    ca_log_threshold_event_counter: Number
    ca_log_threshold_congestion_event_map: Number
    ca_log_reserved: Number
    ca_log_current_time_stamp: Number
    notice_is_generic: Number
    notice_type: Number
    notice_producer_type: Number
    notice_trap_number: Number
    notice_issuer_lid: Number
    notice_notice_toggle: Number
    notice_notice_count: Number
    notice_data_details: Data
    notice_issuer_gid: Text
    class_port_info_base_version: Number
    class_port_info_class_version: Number
    class_port_info_capability_mask: Number
    class_port_info_capability_mask2: Number
    class_port_info_resp_time_value: Number
    class_port_info_redirect_gid: Text
    class_port_info_redirect_tc: Number
    class_port_info_redirect_sl: Number
    class_port_info_redirect_fl: Number
    class_port_info_redirect_lid: Number
    class_port_info_redirect_pkey: Number
    class_port_info_reserved: Number
    class_port_info_redirect_qp: Number
    class_port_info_redirect_qkey: Number
    class_port_info_trap_gid: Text
    class_port_info_trap_tc: Number
    class_port_info_trap_sl: Number
    class_port_info_trap_fl: Number
    class_port_info_trap_lid: Number
    class_port_info_trap_pkey: Number
    class_port_info_trap_hl: Number
    class_port_info_trap_qp: Number
    class_port_info_trap_qkey: Number
    inform_info_gid: Text
    inform_info_lid_range_begin: Number
    inform_info_lid_range_end: Number
    inform_info_reserved1: Number
    inform_info_is_generic: Number
    inform_info_subscribe: Number
    inform_info_type: Number
    inform_info_trap_number: Number
    inform_info_qpn: Number
    inform_info_reserved2: Number
    inform_info_resp_time_value: Number
    inform_info_reserved3: Number
    inform_info_producer_type: Number
    node_description_node_string: Text
    node_info_base_version: Number
    node_info_class_version: Number
    node_info_node_type: Number
    node_info_num_ports: Number
    node_info_system_image_guid: Number
    node_info_node_guid: Number
    node_info_port_guid: Number
    node_info_partition_cap: Number
    node_info_device_id: Number
    node_info_revision: Number
    node_info_local_port_num: Number
    node_info_vendor_id: Number
    switch_info_linear_fdb_cap: Number
    switch_info_random_fdb_cap: Number
    switch_info_multicast_fdb_cap: Number
    switch_info_linear_fdb_top: Number
    switch_info_default_port: Number
    switch_info_default_multicast_primary_port: Number
    switch_info_default_multicast_not_primary_port: Number
    switch_info_life_time_value: Number
    switch_info_port_state_change: Number
    switch_info_optimized_sl_to_vl_mapping_programming: Number
    switch_info_lids_per_port: Number
    switch_info_partition_enforcement_cap: Number
    switch_info_inbound_enforcement_cap: Number
    switch_info_outbound_enforcement_cap: Number
    switch_info_filter_raw_inbound_cap: Number
    switch_info_filter_raw_outbound_cap: Number
    switch_info_enhanced_port0: Number
    switch_info_reserved: Number
    switch_info_multicast_fdb_top: Number
    guid_info_guid: Number
    port_info_m_key: Number
    port_info_gid_prefix: Number
    port_info_lid: Number
    port_info_master_sm_lid: Number
    port_info_capability_mask: Number
    port_info_diag_code: Number
    port_info_m_key_lease_period: Number
    port_info_local_port_num: Number
    port_info_link_width_enabled: Number
    port_info_link_width_supported: Number
    port_info_link_width_active: Number
    port_info_link_speed_supported: Number
    port_info_port_state: Number
    port_info_port_physical_state: Number
    port_info_link_down_default_state: Number
    port_info_m_key_protect_bits: Number
    port_info_reserved1: Number
    port_info_lmc: Number
    port_info_link_speed_active: Number
    port_info_link_speed_enabled: Number
    port_info_neighbor_mtu: Number
    port_info_master_sm_sl: Number
    port_info_vl_cap: Number
    port_info_init_type: Number
    port_info_vl_high_limit: Number
    port_info_vl_arbitration_high_cap: Number
    port_info_vl_arbitration_low_cap: Number
    port_info_init_type_reply: Number
    port_info_mtu_cap: Number
    port_info_vl_stall_count: Number
    port_info_hoq_life: Number
    port_info_operational_vls: Number
    port_info_partition_enforcement_inbound: Number
    port_info_partition_enforcement_outbound: Number
    port_info_filter_raw_inbound: Number
    port_info_filter_raw_outbound: Number
    port_info_m_key_violations: Number
    port_info_p_key_violations: Number
    port_info_q_key_violations: Number
    port_info_guid_cap: Number
    port_info_client_reregister: Number
    port_info_multicast_pkey_trap_suppression_enabled: Number
    port_info_subnet_timeout: Number
    port_info_reserved2: Number
    port_info_resp_time_value: Number
    port_info_local_phy_errors: Number
    port_info_overrun_errors: Number
    port_info_max_credit_hint: Number
    port_info_reserved3: Number
    port_info_link_round_trip_latency: Number
    port_info_capability_mask2: Number
    port_info_link_speed_ext_active: Number
    port_info_link_speed_ext_supported: Number
    port_info_reserved4: Number
    port_info_link_speed_ext_enabled: Number
    port_info_link_speed_ext_active2: Number
    port_info_link_speed_ext_supported2: Number
    port_info_link_speed_ext_enabled2: Number
    pkey_table_pkey: Number
    sl_to_vl_mapping_table_vl: Number
    linear_forwarding_table_port: Number
    multicast_forwarding_table_port_mask: Number
    link_speed_width_pairs_table_num_tables: Number
    link_speed_width_pairs_table_port_mask: Data
    link_speed_width_pairs_table_speed_2_5: Number
    link_speed_width_pairs_table_reserved1: Number
    link_speed_width_pairs_table_speed_5: Number
    link_speed_width_pairs_table_reserved2: Number
    link_speed_width_pairs_table_speed_10: Number
    link_speed_width_pairs_table_reserved3: Number
    link_speed_width_pairs_table_reserved4: Data
    sm_info_guid: Number
    sm_info_sm_key: Number
    sm_info_act_count: Number
    sm_info_priority: Number
    sm_info_sm_state: Number
    vendor_diag_next_index: Number
    vendor_diag_diag_data: Data
    led_info_led_mask: Number
    led_info_reserved: Number
    port_info_extended_capability_mask: Number
    port_info_extended_fec_mode_active: Number
    port_info_extended_fdr_fec_mode_supported: Number
    port_info_extended_fdr_fec_mode_enabled: Number
    port_info_extended_edr_fec_mode_supported: Number
    port_info_extended_edr_fec_mode_enabled: Number
    port_info_extended_hdr_fec_mode_supported: Number
    port_info_extended_hdr_fec_mode_enabled: Number
    port_info_extended_ndr_fec_mode_supported: Number
    port_info_extended_ndr_fec_mode_enabled: Number
    port_info_extended_reserved: Data
    mlnx_ext_port_info_reserved1: Number
    mlnx_ext_port_info_state_change_enable: Number
    mlnx_ext_port_info_reserved2: Number
    mlnx_ext_port_info_link_speed_supported: Number
    mlnx_ext_port_info_reserved3: Number
    mlnx_ext_port_info_link_speed_enabled: Number
    mlnx_ext_port_info_reserved4: Number
    mlnx_ext_port_info_link_speed_active: Number
    mlnx_ext_port_info_reserved5: Data
    node_record_lid: Number
    node_record_reserved1: Number
    node_record_node_info_base_version: Number
    node_record_node_info_class_version: Number
    node_record_node_info_node_type: Number
    node_record_node_info_num_ports: Number
    node_record_node_info_system_image_guid: Number
    node_record_node_info_node_guid: Number
    node_record_node_info_port_guid: Number
    node_record_node_info_partition_cap: Number
    node_record_node_info_device_id: Number
    node_record_node_info_revision: Number
    node_record_node_info_local_port_num: Number
    node_record_node_info_vendor_id: Number
    node_record_node_description_node_string: Text
    node_record_reserved2: Number
    port_info_record_endport_lid: Number
    port_info_record_port_num: Number
    port_info_record_options: Number
    port_info_record_port_info_m_key: Number
    port_info_record_port_info_gid_prefix: Number
    port_info_record_port_info_lid: Number
    port_info_record_port_info_master_sm_lid: Number
    port_info_record_port_info_capability_mask: Number
    port_info_record_port_info_diag_code: Number
    port_info_record_port_info_m_key_lease_period: Number
    port_info_record_port_info_local_port_num: Number
    port_info_record_port_info_link_width_enabled: Number
    port_info_record_port_info_link_width_supported: Number
    port_info_record_port_info_link_width_active: Number
    port_info_record_port_info_link_speed_supported: Number
    port_info_record_port_info_port_state: Number
    port_info_record_port_info_port_physical_state: Number
    port_info_record_port_info_link_down_default_state: Number
    port_info_record_port_info_m_key_protect_bits: Number
    port_info_record_port_info_reserved1: Number
    port_info_record_port_info_lmc: Number
    port_info_record_port_info_link_speed_active: Number
    port_info_record_port_info_link_speed_enabled: Number
    port_info_record_port_info_neighbor_mtu: Number
    port_info_record_port_info_master_sm_sl: Number
    port_info_record_port_info_vl_cap: Number
    port_info_record_port_info_init_type: Number
    port_info_record_port_info_vl_high_limit: Number
    port_info_record_port_info_vl_arbitration_high_cap: Number
    port_info_record_port_info_vl_arbitration_low_cap: Number
    port_info_record_port_info_init_type_reply: Number
    port_info_record_port_info_mtu_cap: Number
    port_info_record_port_info_vl_stall_count: Number
    port_info_record_port_info_hoq_life: Number
    port_info_record_port_info_operational_vls: Number
    port_info_record_port_info_partition_enforcement_inbound: Number
    port_info_record_port_info_partition_enforcement_outbound: Number
    port_info_record_port_info_filter_raw_inbound: Number
    port_info_record_port_info_filter_raw_outbound: Number
    port_info_record_port_info_m_key_violations: Number
    port_info_record_port_info_p_key_violations: Number
    port_info_record_port_info_q_key_violations: Number
    port_info_record_port_info_guid_cap: Number
    port_info_record_port_info_client_reregister: Number
    port_info_record_port_info_multicast_pkey_trap_suppression_enabled: Number
    port_info_record_port_info_subnet_timeout: Number
    port_info_record_port_info_reserved2: Number
    port_info_record_port_info_resp_time_value: Number
    port_info_record_port_info_local_phy_errors: Number
    port_info_record_port_info_overrun_errors: Number
    port_info_record_port_info_max_credit_hint: Number
    port_info_record_port_info_reserved3: Number
    port_info_record_port_info_link_round_trip_latency: Number
    port_info_record_port_info_capability_mask2: Number
    port_info_record_port_info_link_speed_ext_active: Number
    port_info_record_port_info_link_speed_ext_supported: Number
    port_info_record_port_info_reserved4: Number
    port_info_record_port_info_link_speed_ext_enabled: Number
    port_info_record_reserved: Number
    port_info_record_port_info_link_speed_ext_active2: Number
    port_info_record_port_info_link_speed_ext_supported2: Number
    port_info_record_port_info_link_speed_ext_enabled2: Number
    sl_to_vl_mapping_table_record_lid: Number
    sl_to_vl_mapping_table_record_input_port_num: Number
    sl_to_vl_mapping_table_record_output_port_num: Number
    sl_to_vl_mapping_table_record_reserved: Number
    sl_to_vl_mapping_table_record_table_vl: Number
    switch_info_record_lid: Number
    switch_info_record_reserved: Number
    switch_info_record_switch_info_linear_fdb_cap: Number
    switch_info_record_switch_info_random_fdb_cap: Number
    switch_info_record_switch_info_multicast_fdb_cap: Number
    switch_info_record_switch_info_linear_fdb_top: Number
    switch_info_record_switch_info_default_port: Number
    switch_info_record_switch_info_default_multicast_primary_port: Number
    switch_info_record_switch_info_default_multicast_not_primary_port: Number
    switch_info_record_switch_info_life_time_value: Number
    switch_info_record_switch_info_port_state_change: Number
    switch_info_record_switch_info_optimized_sl_to_vl_mapping_programming: Number
    switch_info_record_switch_info_lids_per_port: Number
    switch_info_record_switch_info_partition_enforcement_cap: Number
    switch_info_record_switch_info_inbound_enforcement_cap: Number
    switch_info_record_switch_info_outbound_enforcement_cap: Number
    switch_info_record_switch_info_filter_raw_inbound_cap: Number
    switch_info_record_switch_info_filter_raw_outbound_cap: Number
    switch_info_record_switch_info_enhanced_port0: Number
    switch_info_record_switch_info_reserved: Number
    switch_info_record_switch_info_multicast_fdb_top: Number
    linear_forwarding_table_record_lid: Number
    linear_forwarding_table_record_block_num: Number
    linear_forwarding_table_record_reserved: Number
    linear_forwarding_table_record_table_port: Number
    random_forwarding_table_record_lid: Number
    random_forwarding_table_record_block_num: Number
    random_forwarding_table_record_reserved: Number
    multicast_forwarding_table_record_lid: Number
    multicast_forwarding_table_record_position: Number
    multicast_forwarding_table_record_reserved1: Number
    multicast_forwarding_table_record_block_num: Number
    multicast_forwarding_table_record_reserved2: Number
    multicast_forwarding_table_record_table_port_mask: Number
    sm_info_record_lid: Number
    sm_info_record_reserved1: Number
    sm_info_record_sm_info_guid: Number
    sm_info_record_sm_info_sm_key: Number
    sm_info_record_sm_info_act_count: Number
    sm_info_record_sm_info_priority: Number
    sm_info_record_sm_info_sm_state: Number
    sm_info_record_reserved2: Number
    link_speed_width_pairs_table_record_table_num_tables: Number
    link_speed_width_pairs_table_record_table_port_mask: Data
    link_speed_width_pairs_table_record_table_speed_2_5: Number
    link_speed_width_pairs_table_record_table_reserved1: Number
    link_speed_width_pairs_table_record_table_speed_5: Number
    link_speed_width_pairs_table_record_table_reserved2: Number
    link_speed_width_pairs_table_record_table_speed_10: Number
    link_speed_width_pairs_table_record_table_reserved3: Number
    link_speed_width_pairs_table_record_table_reserved4: Data
    link_record_from_lid: Number
    link_record_from_port: Number
    link_record_to_port: Number
    link_record_to_lid: Number
    link_record_reserved: Number
    guid_info_record_lid: Number
    guid_info_record_block_num: Number
    guid_info_record_reserved1: Number
    guid_info_record_reserved2: Number
    guid_info_record_guid_info_guid: Number
    service_record_service_id: Number
    service_record_service_gid: Text
    service_record_service_pkey: Number
    service_record_reserved: Number
    service_record_service_lease: Number
    service_record_service_key: Data
    service_record_service_name: Text
    service_record_service_data8: Number
    service_record_service_data16: Number
    service_record_service_data32: Number
    service_record_service_data64: Number
    pkey_table_record_lid: Number
    pkey_table_record_block_num: Number
    pkey_table_record_port_num: Number
    pkey_table_record_reserved: Number
    pkey_table_record_table_pkey: Number
    path_record_service_id: Number
    path_record_dgid: Text
    path_record_sgid: Text
    path_record_dlid: Number
    path_record_slid: Number
    path_record_raw_traffic: Number
    path_record_reserved1: Number
    path_record_flow_label: Number
    path_record_hop_limit: Number
    path_record_tclass: Number
    path_record_reversible: Number
    path_record_numb_path: Number
    path_record_pkey: Number
    path_record_qos_class: Number
    path_record_sl: Number
    path_record_mtu_selector: Number
    path_record_mtu: Number
    path_record_rate_selector: Number
    path_record_rate: Number
    path_record_packet_life_time_selector: Number
    path_record_packet_life_time: Number
    path_record_preference: Number
    path_record_reserved2: Number
    vl_arbitration_table_record_lid: Number
    vl_arbitration_table_record_output_port_num: Number
    vl_arbitration_table_record_block_num: Number
    vl_arbitration_table_record_reserved: Number
    mc_member_record_mgid: Text
    mc_member_record_port_gid: Text
    mc_member_record_qkey: Number
    mc_member_record_mlid: Number
    mc_member_record_mtu_selector: Number
    mc_member_record_mtu: Number
    mc_member_record_tclass: Number
    mc_member_record_pkey: Number
    mc_member_record_rate_selector: Number
    mc_member_record_rate: Number
    mc_member_record_packet_life_time_selector: Number
    mc_member_record_packet_life_time: Number
    mc_member_record_sl: Number
    mc_member_record_flow_label: Number
    mc_member_record_hop_limit: Number
    mc_member_record_scope: Number
    mc_member_record_join_state: Number
    mc_member_record_proxy_join: Number
    mc_member_record_reserved: Number
    trace_record_gid_prefix: Number
    trace_record_id_generation: Number
    trace_record_reserved1: Number
    trace_record_node_type: Number
    trace_record_node_id: Number
    trace_record_chassis_id: Number
    trace_record_entry_port_id: Number
    trace_record_exit_port_id: Number
    trace_record_entry_port: Number
    trace_record_exit_port: Number
    trace_record_reserved2: Number
    multi_path_record_raw_traffic: Number
    multi_path_record_reserved: Number
    multi_path_record_flow_label: Number
    multi_path_record_hop_limit: Number
    multi_path_record_tclass: Number
    multi_path_record_reversible: Number
    multi_path_record_numb_path: Number
    multi_path_record_pkey: Number
    multi_path_record_qos_class: Number
    multi_path_record_sl: Number
    multi_path_record_mtu_selector: Number
    multi_path_record_mtu: Number
    multi_path_record_rate_selector: Number
    multi_path_record_rate: Number
    multi_path_record_packet_life_time_selector: Number
    multi_path_record_packet_life_time: Number
    multi_path_record_service_id_high: Number
    multi_path_record_independence_selector: Number
    multi_path_record_gid_scope: Number
    multi_path_record_sgid_count: Number
    multi_path_record_dgid_count: Number
    multi_path_record_service_id_low: Number
    service_association_record_service_key: Data
    service_association_record_service_name: Text
    port_info_extended_record_endport_lid: Number
    port_info_extended_record_port_num: Number
    port_info_extended_record_options: Number
    port_info_extended_record_port_info_extended_capability_mask: Number
    port_info_extended_record_port_info_extended_fec_mode_active: Number
    port_info_extended_record_port_info_extended_fdr_fec_mode_supported: Number
    port_info_extended_record_port_info_extended_fdr_fec_mode_enabled: Number
    port_info_extended_record_port_info_extended_edr_fec_mode_supported: Number
    port_info_extended_record_port_info_extended_edr_fec_mode_enabled: Number
    port_info_extended_record_port_info_extended_hdr_fec_mode_supported: Number
    port_info_extended_record_port_info_extended_hdr_fec_mode_enabled: Number
    port_info_extended_record_port_info_extended_ndr_fec_mode_supported: Number
    port_info_extended_record_port_info_extended_ndr_fec_mode_enabled: Number
    port_info_extended_record_port_info_extended_reserved: Data
    port_info_extended_record_reserved: Number
    inform_info_record_subscriber_gid: Text
    inform_info_record_enum: Number
    inform_info_record_reserved1: Number
    inform_info_record_inform_info_gid: Text
    inform_info_record_inform_info_lid_range_begin: Number
    inform_info_record_inform_info_lid_range_end: Number
    inform_info_record_inform_info_reserved1: Number
    inform_info_record_inform_info_is_generic: Number
    inform_info_record_inform_info_subscribe: Number
    inform_info_record_inform_info_type: Number
    inform_info_record_inform_info_trap_number: Number
    inform_info_record_inform_info_qpn: Number
    inform_info_record_inform_info_reserved2: Number
    inform_info_record_inform_info_resp_time_value: Number
    inform_info_record_inform_info_reserved3: Number
    inform_info_record_inform_info_producer_type: Number
    inform_info_record_reserved2: Number
    cm_req_local_comm_id: Number
    cm_req_reserved1: Number
    cm_req_vendor_id: Number
    cm_req_service_id: Number
    cm_req_local_ca_guid: Number
    cm_req_reserved2: Number
    cm_req_local_qkey: Number
    cm_req_local_qpn: Number
    cm_req_responder_resources: Number
    cm_req_local_eecn: Number
    cm_req_initiator_depth: Number
    cm_req_remote_eecn: Number
    cm_req_remote_cm_response_timeout: Number
    cm_req_transport_service_type: Number
    cm_req_end_to_end_flow_control: Number
    cm_req_starting_psn: Number
    cm_req_local_cm_response_timeout: Number
    cm_req_retry_count: Number
    cm_req_partition_key: Number
    cm_req_path_mtu: Number
    cm_req_rdc_exists: Number
    cm_req_rnr_retry_count: Number
    cm_req_max_cm_retries: Number
    cm_req_srq: Number
    cm_req_extended_transport_type: Number
    cm_req_primary_local_port_lid: Number
    cm_req_primary_remote_port_lid: Number
    cm_req_primary_local_port_gid: Text
    cm_req_primary_remote_port_gid: Text
    cm_req_primary_flow_label: Number
    cm_req_primary_reserved1: Number
    cm_req_primary_packet_rate: Number
    cm_req_primary_traffic_class: Number
    cm_req_primary_hop_limit: Number
    cm_req_primary_sl: Number
    cm_req_primary_subnet_local: Number
    cm_req_primary_reserved2: Number
    cm_req_primary_local_ack_timeout: Number
    cm_req_primary_reserved3: Number
    cm_req_alternate_local_port_lid: Number
    cm_req_alternate_remote_port_lid: Number
    cm_req_alternate_local_port_gid: Text
    cm_req_alternate_remote_port_gid: Text
    cm_req_alternate_flow_label: Number
    cm_req_alternate_reserved1: Number
    cm_req_alternate_packet_rate: Number
    cm_req_alternate_traffic_class: Number
    cm_req_alternate_hop_limit: Number
    cm_req_alternate_sl: Number
    cm_req_alternate_subnet_local: Number
    cm_req_alternate_reserved2: Number
    cm_req_alternate_local_ack_timeout: Number
    cm_req_alternate_reserved3: Number
    cm_req_private_data: Data
    cm_mra_local_comm_id: Number
    cm_mra_remote_comm_id: Number
    cm_mra_message_mraed: Number
    cm_mra_reserved1: Number
    cm_mra_service_timeout: Number
    cm_mra_reserved2: Number
    cm_mra_private_data: Data
    cm_rej_local_comm_id: Number
    cm_rej_remote_comm_id: Number
    cm_rej_message_rejected: Number
    cm_rej_reserved1: Number
    cm_rej_reject_info_length: Number
    cm_rej_reserved2: Number
    cm_rej_reason: Number
    cm_rej_ari: Data
    cm_rej_private_data: Data
    cm_rep_local_comm_id: Number
    cm_rep_remote_comm_id: Number
    cm_rep_local_qkey: Number
    cm_rep_local_qpn: Number
    cm_rep_vendor_id_high: Number
    cm_rep_local_eecn: Number
    cm_rep_vendor_id_middle: Number
    cm_rep_starting_psn: Number
    cm_rep_vendor_id_low: Number
    cm_rep_responder_resources: Number
    cm_rep_initiator_depth: Number
    cm_rep_target_ack_delay: Number
    cm_rep_failover_accepted: Number
    cm_rep_end_to_end_flow_control: Number
    cm_rep_rnr_retry_count: Number
    cm_rep_srq: Number
    cm_rep_reserved: Number
    cm_rep_local_ca_guid: Number
    cm_rep_private_data: Data
    cm_rtu_local_comm_id: Number
    cm_rtu_remote_comm_id: Number
    cm_rtu_private_data: Data
    cm_dreq_local_comm_id: Number
    cm_dreq_remote_comm_id: Number
    cm_dreq_remote_qpn: Number
    cm_dreq_reserved: Number
    cm_dreq_private_data: Data
    cm_drep_local_comm_id: Number
    cm_drep_remote_comm_id: Number
    cm_drep_private_data: Data
    cm_sidr_req_request_id: Number
    cm_sidr_req_partition_key: Number
    cm_sidr_req_reserved: Number
    cm_sidr_req_service_id: Number
    cm_sidr_req_private_data: Data
    cm_sidr_rep_request_id: Number
    cm_sidr_rep_status: Number
    cm_sidr_rep_additional_info_length: Number
    cm_sidr_rep_vendor_id_high: Number
    cm_sidr_rep_qpn: Number
    cm_sidr_rep_vendor_id_low: Number
    cm_sidr_rep_service_id: Number
    cm_sidr_rep_qkey: Number
    cm_sidr_rep_additional_info: Data
    cm_sidr_rep_private_data: Data
    cm_lap_local_comm_id: Number
    cm_lap_remote_comm_id: Number
    cm_lap_reserved1: Number
    cm_lap_remote_qpn: Number
    cm_lap_remote_cm_response_timeout: Number
    cm_lap_reserved2: Number
    cm_lap_reserved3: Number
    cm_lap_local_port_lid: Number
    cm_lap_remote_port_lid: Number
    cm_lap_local_port_gid: Text
    cm_lap_remote_port_gid: Text
    cm_lap_flow_label: Number
    cm_lap_reserved4: Number
    cm_lap_traffic_class: Number
    cm_lap_hop_limit: Number
    cm_lap_reserved5: Number
    cm_lap_packet_rate: Number
    cm_lap_sl: Number
    cm_lap_subnet_local: Number
    cm_lap_reserved6: Number
    cm_lap_local_ack_timeout: Number
    cm_lap_reserved7: Number
    cm_lap_private_data: Data
    cm_apr_local_comm_id: Number
    cm_apr_remote_comm_id: Number
    cm_apr_additional_info_length: Number
    cm_apr_status: Number
    cm_apr_reserved: Number
    cm_apr_additional_info: Data
    cm_apr_private_data: Data
    port_samples_control_opcode: Number
    port_samples_control_port_select: Number
    port_samples_control_tick: Number
    port_samples_control_reserved1: Number
    port_samples_control_counter_width: Number
    port_samples_control_reserved2: Number
    port_samples_control_counter_mask: Number
    port_samples_control_reserved3: Number
    port_samples_control_counter_mask_high: Number
    port_samples_control_sample_mechanisms: Number
    port_samples_control_reserved4: Number
    port_samples_control_sample_status: Number
    port_samples_control_option_mask: Number
    port_samples_control_vendor_mask: Number
    port_samples_control_sample_start: Number
    port_samples_control_sample_interval: Number
    port_samples_control_tag: Number
    port_samples_control_counter_select: Number
    port_samples_control_reserved5: Number
    port_samples_control_samples_only_option_mask: Number
    port_samples_result_tag: Number
    port_samples_result_reserved: Number
    port_samples_result_sample_status: Number
    port_samples_result_counter: Number
    port_counters_reserved: Number
    port_counters_port_select: Number
    port_counters_counter_select: Number
    port_counters_symbol_error_counter: Number
    port_counters_link_error_recovery_counter: Number
    port_counters_link_downed_counter: Number
    port_counters_port_rcv_errors: Number
    port_counters_port_rcv_remote_physical_errors: Number
    port_counters_port_rcv_switch_relay_errors: Number
    port_counters_port_xmit_discards: Number
    port_counters_port_xmit_constraint_errors: Number
    port_counters_port_rcv_constraint_errors: Number
    port_counters_counter_select2: Number
    port_counters_local_link_integrity_errors: Number
    port_counters_excessive_buffer_overrun_errors: Number
    port_counters_qp1_dropped: Number
    port_counters_vl15_dropped: Number
    port_counters_port_xmit_data: Number
    port_counters_port_rcv_data: Number
    port_counters_port_xmit_pkts: Number
    port_counters_port_rcv_pkts: Number
    port_counters_port_xmit_wait: Number
    port_rcv_error_details_reserved: Number
    port_rcv_error_details_port_select: Number
    port_rcv_error_details_counter_select: Number
    port_rcv_error_details_port_local_physical_errors: Number
    port_rcv_error_details_port_malformed_packet_errors: Number
    port_rcv_error_details_port_buffer_overrun_errors: Number
    port_rcv_error_details_port_dlid_mapping_errors: Number
    port_rcv_error_details_port_vl_mapping_errors: Number
    port_rcv_error_details_port_looping_errors: Number
    port_xmit_discard_details_reserved: Number
    port_xmit_discard_details_port_select: Number
    port_xmit_discard_details_counter_select: Number
    port_xmit_discard_details_port_inactive_discards: Number
    port_xmit_discard_details_port_neighbor_mtu_discards: Number
    port_xmit_discard_details_port_sw_lifetime_limit_discards: Number
    port_xmit_discard_details_port_sw_hoq_lifetime_limit_discards: Number
    port_op_rcv_counters_opcode: Number
    port_op_rcv_counters_port_select: Number
    port_op_rcv_counters_counter_select: Number
    port_op_rcv_counters_port_op_rcv_pkts: Number
    port_op_rcv_counters_port_op_rcv_data: Number
    port_flow_ctl_counters_reserved: Number
    port_flow_ctl_counters_port_select: Number
    port_flow_ctl_counters_counter_select: Number
    port_flow_ctl_counters_port_xmit_flow_pkts: Number
    port_flow_ctl_counters_port_rcv_flow_pkts: Number
    port_vl_op_packets_opcode: Number
    port_vl_op_packets_port_select: Number
    port_vl_op_packets_counter_select: Number
    port_vl_op_packets_vl: Number
    port_vl_op_data_opcode: Number
    port_vl_op_data_port_select: Number
    port_vl_op_data_counter_select: Number
    port_vl_op_data_vl: Number
    port_vl_xmit_flow_ctl_update_errors_reserved: Number
    port_vl_xmit_flow_ctl_update_errors_port_select: Number
    port_vl_xmit_flow_ctl_update_errors_counter_select: Number
    port_vl_xmit_flow_ctl_update_errors_vl: Number
    port_vl_xmit_wait_counters_reserved: Number
    port_vl_xmit_wait_counters_port_select: Number
    port_vl_xmit_wait_counters_counter_select: Number
    port_vl_xmit_wait_counters_vl: Number
    port_counters_extended_reserved: Number
    port_counters_extended_port_select: Number
    port_counters_extended_counter_select: Number
    port_counters_extended_counter_select2: Number
    port_counters_extended_port_xmit_data: Number
    port_counters_extended_port_rcv_data: Number
    port_counters_extended_port_xmit_pkts: Number
    port_counters_extended_port_rcv_pkts: Number
    port_counters_extended_port_unicast_xmit_pkts: Number
    port_counters_extended_port_unicast_rcv_pkts: Number
    port_counters_extended_port_multicast_xmit_pkts: Number
    port_counters_extended_port_multicast_rcv_pkts: Number
    port_counters_extended_symbol_error_counter: Number
    port_counters_extended_link_error_recovery_counter: Number
    port_counters_extended_link_downed_counter: Number
    port_counters_extended_port_rcv_errors: Number
    port_counters_extended_port_rcv_remote_physical_errors: Number
    port_counters_extended_port_rcv_switch_relay_errors: Number
    port_counters_extended_port_xmit_discards: Number
    port_counters_extended_port_xmit_constraint_errors: Number
    port_counters_extended_port_rcv_constraint_errors: Number
    port_counters_extended_local_link_integrity_errors: Number
    port_counters_extended_excessive_buffer_overrun_errors: Number
    port_counters_extended_vl15_dropped: Number
    port_counters_extended_port_xmit_wait: Number
    port_counters_extended_qp1_dropped: Number
    port_extended_speeds_counters_reserved1: Number
    port_extended_speeds_counters_port_select: Number
    port_extended_speeds_counters_reserved2: Number
    port_extended_speeds_counters_counter_select: Number
    port_extended_speeds_counters_sync_header_error_counter: Number
    port_extended_speeds_counters_unknown_block_counter: Number
    port_extended_speeds_counters_error_detection_counter: Number
    port_extended_speeds_counters_fec_correctable_block_counter: Number
    port_extended_speeds_counters_fec_uncorrectable_block_counter: Number
    port_extended_speeds_counters_port_fec_correctable_block_counter: Number
    port_extended_speeds_counters_port_fec_uncorrectable_block_counter: Number
    port_extended_speeds_counters_port_fec_corrected_symbol_counter: Number
    sw_port_vl_congestion_reserved: Number
    sw_port_vl_congestion_port_select: Number
    sw_port_vl_congestion_counter_select: Number
    sw_port_vl_congestion_vl: Number
    port_rcv_con_ctrl_reserved: Number
    port_rcv_con_ctrl_port_select: Number
    port_rcv_con_ctrl_counter_select: Number
    port_rcv_con_ctrl_port_pkt_rcv_fecn: Number
    port_rcv_con_ctrl_port_pkt_rcv_becn: Number
    port_sl_rcv_fecn_reserved: Number
    port_sl_rcv_fecn_port_select: Number
    port_sl_rcv_fecn_counter_select: Number
    port_sl_rcv_fecn_sl: Number
    port_sl_rcv_becn_reserved: Number
    port_sl_rcv_becn_port_select: Number
    port_sl_rcv_becn_counter_select: Number
    port_sl_rcv_becn_sl: Number
    port_xmit_con_ctrl_reserved: Number
    port_xmit_con_ctrl_port_select: Number
    port_xmit_con_ctrl_counter_select: Number
    port_xmit_con_ctrl_port_xmit_time_cong: Number
    port_vl_xmit_time_cong_reserved: Number
    port_vl_xmit_time_cong_port_select: Number
    port_vl_xmit_time_cong_counter_select: Number
    port_vl_xmit_time_cong_vl: Number
    port_xmit_data_sl_reserved: Number
    port_xmit_data_sl_port_select: Number
    port_xmit_data_sl_counter_select: Number
    port_xmit_data_sl_sl: Number
    port_rcv_data_sl_reserved: Number
    port_rcv_data_sl_port_select: Number
    port_rcv_data_sl_counter_select: Number
    port_rcv_data_sl_sl: Number
    congestion_info_congestion_info: Number
    congestion_info_control_table_cap: Number
    congestion_info_reserved: Number
    congestion_key_info_cc_key: Number
    congestion_key_info_cc_key_protect_bit: Number
    congestion_key_info_reserved1: Number
    congestion_key_info_cc_key_lease_period: Number
    congestion_key_info_cc_key_violations: Number
    congestion_key_info_reserved2: Number
    congestion_log_log_type: Number
    congestion_log_congestion_flags: Number
    switch_congestion_setting_control_map: Number
    switch_congestion_setting_victim_mask: Data
    switch_congestion_setting_credit_mask: Data
    switch_congestion_setting_threshold: Number
    switch_congestion_setting_reserved1: Number
    switch_congestion_setting_packet_size: Number
    switch_congestion_setting_cs_threshold: Number
    switch_congestion_setting_reserved2: Number
    switch_congestion_setting_cs_return_delay: Number
    switch_congestion_setting_marking_rate: Number
    ca_congestion_setting_port_control: Number
    ca_congestion_setting_control_map: Number
    congestion_control_table_ccti_limit: Number
    congestion_control_table_reserved: Number
    time_stamp_time_stamp: Number
    nvme_cm_req_recfmt: Number
    nvme_cm_req_qid: Number
    nvme_cm_req_hrqsize: Number
    nvme_cm_req_hsqsize: Number
    nvme_cm_req_cntlid: Number
    nvme_cm_req_reserved: Data
    nvme_cm_rep_recfmt: Number
    nvme_cm_rep_crqsize: Number
    nvme_cm_rep_reserved: Data
    nvme_cm_rej_recfmt: Number
    nvme_cm_rej_reason: Number
    nvme_cqe_result: Number
    nvme_cqe_sqhd: Number
    nvme_cqe_sqid: Number
    nvme_cqe_cid: Number
    nvme_cqe_phase: Number
    nvme_cqe_status: Number
    nvme_cqe_crd: Number
    nvme_cqe_more: Number
    nvme_cqe_dnr: Number
    nvme_opcode: Number
    nvme_psdt: Number
    nvme_reserved: Number
    nvme_fuse: Number
    nvme_cid: Number
    nvme_nsid: Number
    nvme_cdw2: Number
    nvme_cdw3: Number
    nvme_mptr: Number
    nvme_admin_opcode: Number
    nvme_admin_psdt: Number
    nvme_admin_reserved: Number
    nvme_admin_fuse: Number
    nvme_admin_cid: Number
    nvme_admin_nsid: Number
    nvme_admin_cdw2: Number
    nvme_admin_cdw3: Number
    nvme_admin_mptr: Number
    nvme_fabrics_opcode: Number
    nvme_fabrics_psdt: Number
    nvme_fabrics_reserved1: Number
    nvme_fabrics_fuse: Number
    nvme_fabrics_cid: Number
    nvme_fabrics_fctype: Number
    nvme_fabrics_reserved2: Data
    nvme_sgl_offset: Number
    nvme_sgl_len: Number
    nvme_sgl_reserved: Number
    nvme_sgl_type: Number
    nvme_keyed_sgl_va: Number
    nvme_keyed_sgl_len: Number
    nvme_keyed_sgl_rkey: Number
    nvme_keyed_sgl_type: Number
    nvme_rw_slba: Number
    nvme_rw_nlb: Number
    nvme_rw_control: Number
    nvme_rw_dsm: Number
    nvme_rw_reftag: Number
    nvme_rw_apptag: Number
    nvme_rw_appmask: Number
    nvme_connect_recfmt: Number
    nvme_connect_qid: Number
    nvme_connect_sqsize: Number
    nvme_connect_cattr: Number
    nvme_connect_reserved1: Number
    nvme_connect_kato: Number
    nvme_connect_reserved2: Data
    nvme_property_attrib: Number
    nvme_property_reserved1: Number
    nvme_property_offset: Number
    nvme_property_value: Number
    nvme_property_reserved2: Data
    nvme_identify_cns: Number
    nvme_identify_reserved1: Number
    nvme_identify_cntid: Number
    nvme_identify_cns_specific: Number
    nvme_identify_csi: Number
    nvme_identify_reserved2: Data
    nvme_log_lid: Number
    nvme_log_rae: Number
    nvme_log_lsp: Number
    nvme_log_numd: Number
    nvme_log_lsi: Number
    nvme_log_offset: Number
    nvme_log_cdw14: Number
    nvme_log_reserved: Number
    nvme_features_fid: Number
    nvme_features_select: Number
    nvme_features_value: Number
    nvme_features_specific: Data
    nvme_cdw_cdw10: Number
    nvme_cdw_cdw11: Number
    nvme_cdw_cdw12: Number
    nvme_cdw_cdw13: Number
    nvme_cdw_cdw14: Number
    nvme_cdw_cdw15: Number
    nvme_connect_data_hostid: Data
    nvme_connect_data_cntlid: Number
    nvme_connect_data_reserved1: Data
    nvme_connect_data_subnqn: Text
    nvme_connect_data_hostnqn: Text
    nvme_connect_data_reserved2: Data
    srp_login_req_opcode: Number
    srp_login_req_reserved1: Data
    srp_login_req_tag: Number
    srp_login_req_req_it_iu_len: Number
    srp_login_req_reserved2: Number
    srp_login_req_req_buf_fmt: Number
    srp_login_req_req_flags: Number
    srp_login_req_reserved3: Number
    srp_login_req_imm_data_offset: Number
    srp_login_req_reserved4: Number
    srp_login_req_initiator_port_id: Data
    srp_login_req_target_port_id: Data
    srp_login_rdma_tag: Number
    srp_login_rdma_req_buf_fmt: Number
    srp_login_rdma_req_flags: Number
    srp_login_rdma_opcode: Number
    srp_login_rdma_req_it_iu_len: Number
    srp_login_rdma_initiator_port_id: Data
    srp_login_rdma_target_port_id: Data
    srp_login_rdma_imm_data_offset: Number
    srp_login_rdma_reserved: Data
    srp_login_rsp_opcode: Number
    srp_login_rsp_reserved1: Number
    srp_login_rsp_req_lim_delta: Number
    srp_login_rsp_tag: Number
    srp_login_rsp_max_it_iu_len: Number
    srp_login_rsp_max_ti_iu_len: Number
    srp_login_rsp_buf_fmt: Number
    srp_login_rsp_rsp_flags: Number
    srp_login_rsp_reserved2: Data
    srp_login_rej_opcode: Number
    srp_login_rej_reserved1: Number
    srp_login_rej_reason: Number
    srp_login_rej_tag: Number
    srp_login_rej_reserved2: Data
    srp_login_rej_buf_fmt: Number
    srp_login_rej_reserved3: Data
    srp_cmd_opcode: Number
    srp_cmd_sol_not: Number
    srp_cmd_reserved1: Number
    srp_cmd_data_out_fmt: Number
    srp_cmd_data_in_fmt: Number
    srp_cmd_data_out_desc_cnt: Number
    srp_cmd_data_in_desc_cnt: Number
    srp_cmd_tag: Number
    srp_cmd_reserved2: Number
    srp_cmd_lun: Number
    srp_cmd_reserved3: Number
    srp_cmd_task_attr: Number
    srp_cmd_reserved4: Number
    srp_cmd_add_cdb_len: Number
    srp_rsp_opcode: Number
    srp_rsp_sol_not: Number
    srp_rsp_reserved1: Number
    srp_rsp_req_lim_delta: Number
    srp_rsp_tag: Number
    srp_rsp_reserved2: Number
    srp_rsp_data_in_under: Number
    srp_rsp_data_in_over: Number
    srp_rsp_data_out_under: Number
    srp_rsp_data_out_over: Number
    srp_rsp_sense_valid: Number
    srp_rsp_response_valid: Number
    srp_rsp_status: Number
    srp_rsp_data_out_res_cnt: Number
    srp_rsp_data_in_res_cnt: Number
    srp_rsp_sense_data_len: Number
    srp_rsp_resp_data_len: Number
    srp_tsk_mgmt_opcode: Number
    srp_tsk_mgmt_sol_not: Number
    srp_tsk_mgmt_reserved1: Data
    srp_tsk_mgmt_tag: Number
    srp_tsk_mgmt_reserved2: Number
    srp_tsk_mgmt_lun: Number
    srp_tsk_mgmt_reserved3: Number
    srp_tsk_mgmt_tsk_mgmt_func: Number
    srp_tsk_mgmt_reserved4: Number
    srp_tsk_mgmt_task_tag: Number
    srp_tsk_mgmt_reserved5: Data
    srp_control_opcode: Number
    srp_control_sol_not: Number
    srp_control_reserved: Number
    srp_control_value: Number
    srp_control_tag: Number
    srp_response_data_reserved: Number
    srp_response_data_code: Number
    iser_cm_no_zero_based_va: Number
    iser_cm_no_send_invalidate: Number
    iser_cm_reserved: Number
    iser_hello_opcode: Number
    iser_hello_reserved: Number
    iser_hello_reject: Number
    iser_hello_max_version: Number
    iser_hello_min_version: Number
    iser_hello_read_depth: Number
    iser_opcode: Number
    iser_write_valid: Number
    iser_read_valid: Number
    iser_reserved: Number
    iser_write_stag: Number
    iser_write_va: Number
    iser_read_stag: Number
    iser_read_va: Number
    iscsi_cmd_reserved1: Number
    iscsi_cmd_immediate: Number
    iscsi_cmd_opcode: Number
    iscsi_cmd_final: Number
    iscsi_cmd_read: Number
    iscsi_cmd_write: Number
    iscsi_cmd_reserved2: Number
    iscsi_cmd_attr: Number
    iscsi_cmd_reserved3: Number
    iscsi_cmd_ahs_len: Number
    iscsi_cmd_data_len: Number
    iscsi_cmd_lun: Number
    iscsi_cmd_itt: Number
    iscsi_cmd_transfer_len: Number
    iscsi_cmd_cmd_sn: Number
    iscsi_cmd_exp_stat_sn: Number
    iscsi_rsp_reserved1: Number
    iscsi_rsp_immediate: Number
    iscsi_rsp_opcode: Number
    iscsi_rsp_final: Number
    iscsi_rsp_reserved2: Number
    iscsi_rsp_read_overflow: Number
    iscsi_rsp_read_underflow: Number
    iscsi_rsp_overflow: Number
    iscsi_rsp_underflow: Number
    iscsi_rsp_reserved3: Number
    iscsi_rsp_response: Number
    iscsi_rsp_status: Number
    iscsi_rsp_ahs_len: Number
    iscsi_rsp_data_len: Number
    iscsi_rsp_reserved4: Data
    iscsi_rsp_itt: Number
    iscsi_rsp_snack_tag: Number
    iscsi_rsp_stat_sn: Number
    iscsi_rsp_exp_cmd_sn: Number
    iscsi_rsp_max_cmd_sn: Number
    iscsi_rsp_exp_data_sn: Number
    iscsi_rsp_read_residual: Number
    iscsi_rsp_residual: Number
    iscsi_login_reserved1: Number
    iscsi_login_immediate: Number
    iscsi_login_opcode: Number
    iscsi_login_transit: Number
    iscsi_login_continues: Number
    iscsi_login_reserved2: Number
    iscsi_login_csg: Number
    iscsi_login_nsg: Number
    iscsi_login_version_max: Number
    iscsi_login_version_min: Number
    iscsi_login_ahs_len: Number
    iscsi_login_data_len: Number
    iscsi_login_isid: Number
    iscsi_login_tsih: Number
    iscsi_login_itt: Number
    iscsi_login_cid: Number
    iscsi_login_reserved3: Number
    iscsi_login_sn: Number
    iscsi_login_exp_sn: Number
    iscsi_login_max_cmd_sn: Number
    iscsi_login_status: Number
    iscsi_login_reserved4: Data
    iscsi_reserved1: Number
    iscsi_immediate: Number
    iscsi_opcode: Number
    iscsi_final: Number
    iscsi_function: Number
    iscsi_response: Number
    iscsi_reserved2: Number
    iscsi_ahs_len: Number
    iscsi_data_len: Number
    iscsi_lun: Number
    iscsi_itt: Number
    iscsi_ttt: Number
    iscsi_sn: Number
    iscsi_exp_sn: Number
    iscsi_max_cmd_sn: Number
    iscsi_data_sn: Number
    iscsi_buffer_offset: Number
    iscsi_specific: Number
    iscsi_sense_len: Number
    scsi_opcode: Number
    scsi_parameters: Data
    scsi_rw6_opcode: Number
    scsi_rw6_reserved1: Number
    scsi_rw6_lba: Number
    scsi_rw6_blocks: Number
    scsi_rw6_control: Number
    scsi_rw6_reserved2: Data
    scsi_rw10_opcode: Number
    scsi_rw10_flags: Number
    scsi_rw10_lba: Number
    scsi_rw10_group: Number
    scsi_rw10_blocks: Number
    scsi_rw10_control: Number
    scsi_rw10_reserved: Data
    scsi_rw12_opcode: Number
    scsi_rw12_flags: Number
    scsi_rw12_lba: Number
    scsi_rw12_blocks: Number
    scsi_rw12_group: Number
    scsi_rw12_control: Number
    scsi_rw12_reserved: Number
    scsi_rw16_opcode: Number
    scsi_rw16_flags: Number
    scsi_rw16_lba: Number
    scsi_rw16_blocks: Number
    scsi_rw16_group: Number
    scsi_rw16_control: Number
    scsi_inquiry_opcode: Number
    scsi_inquiry_reserved1: Number
    scsi_inquiry_evpd: Number
    scsi_inquiry_page: Number
    scsi_inquiry_allocation_len: Number
    scsi_inquiry_control: Number
    scsi_inquiry_reserved2: Data
    scsi_sense_valid: Number
    scsi_sense_response_code: Number
    scsi_sense_reserved: Number
    scsi_sense_flags: Number
    scsi_sense_key: Number
    scsi_sense_information: Number
    scsi_sense_additional_len: Number
    scsi_sense_command_specific: Number
    scsi_sense_asc: Number
    scsi_sense_ascq: Number
    scsi_sense_fru: Number
    scsi_sense_key_specific: Number
    scsi_descriptor_sense_reserved1: Number
    scsi_descriptor_sense_response_code: Number
    scsi_descriptor_sense_reserved2: Number
    scsi_descriptor_sense_key: Number
    scsi_descriptor_sense_asc: Number
    scsi_descriptor_sense_ascq: Number
    scsi_descriptor_sense_reserved3: Number
    scsi_descriptor_sense_additional_len: Number
    srp_indirect_table_va: Number
    srp_indirect_table_rkey: Number
    srp_indirect_table_len: Number
    srp_indirect_total_len: Number
    srp_direct_va: Number
    srp_direct_rkey: Number
    srp_direct_len: Number
    srp_immediate_len: Number
    rpcrdma_cm_magic: Number
    rpcrdma_cm_version: Number
    rpcrdma_cm_reserved: Number
    rpcrdma_cm_remote_invalidate: Number
    rpcrdma_cm_send_size: Number
    rpcrdma_cm_receive_size: Number
    rpcrdma_xid: Number
    rpcrdma_version: Number
    rpcrdma_credits: Number
    rpcrdma_type: Number
    rpcrdma_error_code: Number
    rpcrdma_read_present: Number
    rpcrdma_read_position: Number
    rpcrdma_read_segment_rkey: Number
    rpcrdma_read_segment_len: Number
    rpcrdma_read_segment_va: Number
    rpcrdma_read_end_present: Number
    rpcrdma_write_present: Number
    rpcrdma_write_segments: Number
    rpcrdma_segment_rkey: Number
    rpcrdma_segment_len: Number
    rpcrdma_segment_va: Number
    rpcrdma_write_end_present: Number
    rpcrdma_reply_present: Number
    rpcrdma_reply_segments: Number
    rpcrdma_no_reply_present: Number
    rpcrdma_reply_segment_segment_rkey: Number
    rpcrdma_reply_segment_segment_len: Number
    rpcrdma_reply_segment_segment_va: Number
    rpc_call_xid: Number
    rpc_call_type: Number
    rpc_call_rpc_version: Number
    rpc_call_program: Number
    rpc_call_version: Number
    rpc_reply_xid: Number
    rpc_reply_type: Number
    rpc_reply_denied: Number
    nfs3_procedure: Number
    rpc_procedure_number: Number
    rpc_cred_flavor: Number
    rpc_cred_len: Number
    rpc_auth_sys_stamp: Number
    rpc_auth_sys_name_len: Number
    rpc_auth_sys_uid: Number
    rpc_auth_sys_gid: Number
    rpc_auth_sys_groups: Number
    rpc_verf_flavor: Number
    rpc_verf_len: Number
    rpc_accept_status: Number
    nfs_reply_status: Number
    nfs4_tag_len: Number
    nfs4_compound_minor_version: Number
    nfs4_compound_operations: Number
    nfs4_results_count: Number
    nfs_fh_len: Number
    nfs_name_len: Number
    nfs3_range_offset: Number
    nfs3_range_count: Number
    nfs3_write_stable: Number
    nfs3_write_len: Number
    nfs4_op_opcode: Number
    nfs4_read_stateid: Data
    nfs4_read_offset: Number
    nfs4_read_count: Number
    nfs4_write_stateid: Data
    nfs4_write_offset: Number
    nfs4_write_stable: Number
    nfs4_write_len: Number
    nfs4_result_opcode: Number
    nfs4_result_status: Number
    nfs_read_result_eof: Number
    nfs_read_result_len: Number
    nfs_write_result_count: Number
    nfs_write_result_committed: Number
    xdr_word: Number
    smbd_negotiate_req_min_version: Number
    smbd_negotiate_req_max_version: Number
    smbd_negotiate_req_reserved: Number
    smbd_negotiate_req_credits_requested: Number
    smbd_negotiate_req_preferred_send_size: Number
    smbd_negotiate_req_max_receive_size: Number
    smbd_negotiate_req_max_fragmented_size: Number
    smbd_negotiate_rsp_min_version: Number
    smbd_negotiate_rsp_max_version: Number
    smbd_negotiate_rsp_negotiated_version: Number
    smbd_negotiate_rsp_reserved: Number
    smbd_negotiate_rsp_credits_requested: Number
    smbd_negotiate_rsp_credits_granted: Number
    smbd_negotiate_rsp_status: Number
    smbd_negotiate_rsp_max_read_write_size: Number
    smbd_negotiate_rsp_preferred_send_size: Number
    smbd_negotiate_rsp_max_receive_size: Number
    smbd_negotiate_rsp_max_fragmented_size: Number
    smbd_credits_requested: Number
    smbd_credits_granted: Number
    smbd_flags: Number
    smbd_reserved: Number
    smbd_remaining_len: Number
    smbd_data_offset: Number
    smbd_data_len: Number
    smbd_padding_fill: Number
    smb2_protocol_id: Number
    smb2_structure_size: Number
    smb2_credit_charge: Number
    smb2_status: Number
    smb2_command: Number
    smb2_credits: Number
    smb2_response: Number
    smb2_is_async: Number
    smb2_related: Number
    smb2_signed: Number
    smb2_flags: Number
    smb2_next_command: Number
    smb2_message_id: Number
    smb2_process_id: Number
    smb2_tree_id: Number
    smb2_session_id: Number
    smb2_signature: Data
    smb2_create_structure_size: Number
    smb2_create_security_flags: Number
    smb2_create_oplock_level: Number
    smb2_create_impersonation_level: Number
    smb2_create_reserved: Data
    smb2_create_desired_access: Number
    smb2_create_file_attributes: Number
    smb2_create_share_access: Number
    smb2_create_disposition: Number
    smb2_create_options: Number
    smb2_create_name_offset: Number
    smb2_create_name_len: Number
    smb2_create_contexts_offset: Number
    smb2_create_contexts_len: Number
    smb2_read_structure_size: Number
    smb2_read_padding: Number
    smb2_read_flags: Number
    smb2_read_len: Number
    smb2_read_offset: Number
    smb2_read_file_id: Data
    smb2_read_minimum_count: Number
    smb2_read_channel: Number
    smb2_read_remaining_bytes: Number
    smb2_read_channel_info_offset: Number
    smb2_read_channel_info_len: Number
    smb2_write_structure_size: Number
    smb2_write_data_offset: Number
    smb2_write_len: Number
    smb2_write_offset: Number
    smb2_write_file_id: Data
    smb2_write_channel: Number
    smb2_write_remaining_bytes: Number
    smb2_write_channel_info_offset: Number
    smb2_write_channel_info_len: Number
    smb2_write_flags: Number
    smb2_read_rsp_structure_size: Number
    smb2_read_rsp_data_offset: Number
    smb2_read_rsp_reserved: Number
    smb2_read_rsp_len: Number
    smb2_read_rsp_remaining_bytes: Number
    smb2_read_rsp_flags: Number
    smb2_write_rsp_structure_size: Number
    smb2_write_rsp_reserved1: Number
    smb2_write_rsp_count: Number
    smb2_write_rsp_reserved2: Data
    smbd_buffer_va: Number
    smbd_buffer_rkey: Number
    smbd_buffer_len: Number
    sdp_mid: Number
    sdp_flags: Number
    sdp_bufs: Number
    sdp_len: Number
    sdp_mseq: Number
    sdp_mseq_ack: Number
    sdp_hello_major_version: Number
    sdp_hello_minor_version: Number
    sdp_hello_ip_version: Number
    sdp_hello_capabilities: Number
    sdp_hello_reserved1: Number
    sdp_hello_max_adverts: Number
    sdp_hello_desired_remote_receive_size: Number
    sdp_hello_local_receive_size: Number
    sdp_hello_port: Number
    sdp_hello_reserved2: Number
    sdp_hello_src: Text
    sdp_hello_dst: Text
    sdp_hello_ack_major_version: Number
    sdp_hello_ack_minor_version: Number
    sdp_hello_ack_reserved1: Number
    sdp_hello_ack_capabilities: Number
    sdp_hello_ack_reserved2: Number
    sdp_hello_ack_max_adverts: Number
    sdp_hello_ack_receive_size: Number
    sdp_src_avail_len: Number
    sdp_src_avail_rkey: Number
    sdp_src_avail_va: Number
    sdp_sink_avail_len: Number
    sdp_sink_avail_rkey: Number
    sdp_sink_avail_va: Number
    sdp_sink_avail_non_discards: Number
    sdp_size_bytes: Number
