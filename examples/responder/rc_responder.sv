// A small RoCE v2 responder with one RC QP and one region, to try ibraw on.
//
// It takes SEND, RDMA WRITE and RDMA READ over untagged IPv4, at an MTU of 1,024. A SEND uses up a
// receive, and its data goes nowhere. Frames have no FCS, and byte 0 is in the lowest lane. It
// stores a whole frame, judges it, answers to the addresses that it came from, and only then takes
// the next. It is written to be read, not to meet timing.
module rc_responder #(
    // Each bit plants the fault of that number below. With 0, none of their logic remains.
    parameter int FAULTS = 0
) (
    input logic clk,
    input logic rst,

    input  logic [63:0] s_axis_tdata,
    input  logic [ 7:0] s_axis_tkeep,
    input  logic        s_axis_tlast,
    input  logic        s_axis_tvalid,
    output logic        s_axis_tready,

    output logic [63:0] m_axis_tdata,
    output logic [ 7:0] m_axis_tkeep,
    output logic        m_axis_tlast,
    output logic        m_axis_tvalid,
    input  logic        m_axis_tready,

    // Set these during reset, and hold them.
    input logic [23:0] cfg_qpn,
    input logic [23:0] cfg_peer_qpn,
    input logic [23:0] cfg_psn,
    input logic [63:0] cfg_va,
    input logic [31:0] cfg_rkey,
    input logic [ 1:0] cfg_access,        // Bit 0 allows READ, and bit 1 WRITE
    input logic [ 7:0] cfg_receives,      // 255 never runs out
    input logic [31:0] cfg_receive_size,
    input logic [ 4:0] cfg_rnr_timer,
    input logic        cfg_fill,          // The region starts with 0, 1, 2... in place of zeros

    // Switches on faults that are planted, so that one build can try each in turn.
    input logic [7:0] fault_enable,

    input  logic [11:0] peek_offset,
    output logic [ 7:0] peek_data
);
  localparam int IGNORES_ICRC = 0;
  localparam int ICRC_COVERS_TTL = 1;
  localparam int ACKS_NEXT_PSN = 2;
  localparam int MSN_COUNTS_DOWN = 3;
  localparam int OMITS_PAD = 4;
  localparam int IGNORES_DUPLICATES = 5;
  localparam int MIDDLE_SAYS_FIRST = 6;
  localparam int IGNORES_RKEY = 7;
  wire [7:0] fault = 8'(FAULTS) & fault_enable;

  localparam int LANES = 8, MTU = 1024, REGION_BYTES = 4096, BUFFER_BYTES = 2048;
  // Where each header starts, and what follows the BTH.
  localparam int IP = 14, UDP = 34, BTH = 42, EXTENSION = 54;
  localparam int RETH_BYTES = 16, AETH_BYTES = 4, ICRC_BYTES = 4;
  localparam logic [15:0] ROCE_PORT = 4791;

  localparam logic [7:0] SEND_FIRST = 8'h00, SEND_MIDDLE = 8'h01, SEND_LAST = 8'h02;
  localparam logic [7:0] SEND_ONLY = 8'h04, WRITE_FIRST = 8'h06, WRITE_MIDDLE = 8'h07;
  localparam logic [7:0] WRITE_LAST = 8'h08, WRITE_ONLY = 8'h0a, READ_REQUEST = 8'h0c;
  localparam logic [7:0] READ_FIRST = 8'h0d, READ_MIDDLE = 8'h0e, READ_LAST = 8'h0f;
  localparam logic [7:0] READ_ONLY = 8'h10, ACKNOWLEDGE = 8'h11, ATOMIC_ACKNOWLEDGE = 8'h12;

  localparam logic [7:0] ACK = 8'h1f, RNR_NAK = 8'h20, NAK_SEQUENCE = 8'h60;
  localparam logic [7:0] NAK_INVALID = 8'h61, NAK_ACCESS = 8'h62;

  // ---- The ICRC

  // The CRC-32 register after the eight bytes of ones that stand for an LRH, and after a right ICRC.
  localparam logic [31:0] CRC_START = 32'hdebb20e3, CRC_RESIDUE = 32'hdebb20e3;

  // Takes in the frame's byte number `at`. Fields that change on the way count as ones.
  function automatic logic [31:0] crc_step(logic [31:0] crc, int at, logic [7:0] value);
    /* verilator no_inline_task */
    if (at < IP) return crc;
    if (at inside {IP + 1, IP + 8, IP + 10, IP + 11, UDP + 6, UDP + 7, BTH + 4}) value = 8'hff;
    crc ^= 32'(value);
    for (int i = 0; i < 8; i++) crc = crc >> 1 ^ (crc[0] ? 32'hedb88320 : 0);
    return crc;
  endfunction

  // ---- The region. A byte that was never written has its fill, so a reset takes one cycle.

  logic [7:0] region[REGION_BYTES];
  logic [REGION_BYTES-1:0] written;

  function automatic logic [7:0] region_byte(logic [11:0] offset);
    return written[offset] ? region[offset] : cfg_fill ? offset[7:0] : 0;
  endfunction

  assign peek_data = region_byte(peek_offset);

  // ---- The QP

  enum logic [1:0] {RECEIVING, JUDGING, COPYING, ANSWERING} state;
  enum logic [1:0] {NO_MESSAGE, IN_SEND, IN_WRITE} message;
  logic [23:0] expected_psn, msn;
  logic has_sent_nak, has_stopped;
  logic [7:0] receives;
  logic [11:0] write_offset;
  // What a WRITE has still to bring, or a SEND's receive has room for.
  logic [31:0] bytes_left;

  // ---- The frame that was received

  logic [7:0] frame[BUFFER_BYTES];
  int frame_bytes;
  logic [31:0] frame_crc, next_frame_crc;

  function automatic logic [63:0] big_endian(int at, int bytes);
    big_endian = 0;
    for (int i = 0; i < bytes; i++) big_endian = {big_endian[55:0], frame[at+i]};
  endfunction
  `define FIELD(at, bytes) (8 * bytes)'(big_endian(at, bytes))

  wire [ 7:0] opcode = frame[BTH];
  wire [15:0] pkey = `FIELD(BTH + 2, 2);
  wire [23:0] psn = `FIELD(BTH + 9, 3);
  wire        wants_ack = frame[BTH+8][7];
  wire [63:0] reth_va = `FIELD(EXTENSION, 8);
  wire [31:0] reth_rkey = `FIELD(EXTENSION + 8, 4);
  wire [31:0] reth_length = `FIELD(EXTENSION + 12, 4);

  wire is_send = opcode inside {SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_ONLY};
  wire is_write = opcode inside {WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST, WRITE_ONLY};
  wire is_read = opcode == READ_REQUEST;
  wire has_reth = opcode inside {WRITE_FIRST, WRITE_ONLY, READ_REQUEST};
  wire starts = has_reth || opcode inside {SEND_FIRST, SEND_ONLY};
  wire ends = is_read || opcode inside {SEND_LAST, SEND_ONLY, WRITE_LAST, WRITE_ONLY};

  // Ethernet's padding may follow the packet.
  int packet_end, payload_start, payload_bytes;
  assign packet_end = IP + int'(`FIELD(IP + 2, 2));
  assign payload_start = EXTENSION + (has_reth ? RETH_BYTES : 0);
  assign payload_bytes = packet_end - ICRC_BYTES - int'(frame[BTH+1][5:4]) - payload_start;

  always_comb begin
    next_frame_crc = frame_crc;
    for (int lane = 0; lane < LANES; lane++)
      // Until the IP header has come, packet_end is that of the frame before.
      if (s_axis_tkeep[lane] && (frame_bytes < UDP || frame_bytes + lane < packet_end))
        next_frame_crc = crc_step(next_frame_crc, frame_bytes + lane, s_axis_tdata[8*lane+:8]);
  end

  wire is_roce = `FIELD(12, 3) == 24'h0800_45 && frame[IP+9] == 17 && `FIELD(UDP + 2, 2) == ROCE_PORT;
  wire is_whole = payload_bytes >= 0 && packet_end <= frame_bytes && packet_end <= BUFFER_BYTES &&
      (frame_crc == CRC_RESIDUE || fault[IGNORES_ICRC]);
  wire is_for_qp = `FIELD(BTH + 5, 3) == cfg_qpn && pkey inside {16'hffff, 16'h7fff} &&
      frame[BTH+1][3:0] == 0 && opcode[7:5] == 0;
  wire is_response = opcode inside {[READ_FIRST : ATOMIC_ACKNOWLEDGE]};
  wire is_dropped = !is_roce || !is_whole || !is_for_qp || is_response || has_stopped;

  wire [23:0] psn_distance = psn - expected_psn;
  wire is_duplicate = psn_distance[23];
  wire is_early = !is_duplicate && psn_distance != 0;

  wire [63:0] reth_offset = reth_va - cfg_va;
  wire is_in_region = reth_va >= cfg_va && 65'(reth_offset) + 65'(reth_length) <= 65'(REGION_BYTES);
  // A request for no bytes touches no memory, so its key and address do not count.
  wire is_allowed = !has_reth || reth_length == 0 ||
      (reth_rkey == cfg_rkey || fault[IGNORES_RKEY]) && is_in_region && cfg_access[is_write];

  wire [31:0] room = !starts ? bytes_left : is_send ? cfg_receive_size : reth_length;
  wire is_in_order = starts ? message == NO_MESSAGE :
      is_send && message == IN_SEND || is_write && message == IN_WRITE;
  wire fits_mtu = is_read ? payload_bytes == 0 : ends ? payload_bytes <= MTU : payload_bytes == MTU;
  wire fits_message = is_write && ends ? payload_bytes == room : payload_bytes <= room;

  // The answer to a request that has the expected PSN.
  logic [7:0] verdict;
  always_comb
    if (!is_in_order || !fits_mtu) verdict = NAK_INVALID;
    else if (is_send && starts && receives == 0) verdict = RNR_NAK | 8'(cfg_rnr_timer);
    else if (!is_allowed) verdict = NAK_ACCESS;
    else if (!fits_message) verdict = NAK_INVALID;
    else verdict = ACK;

  // ---- The answer

  logic [7:0] answer_syndrome;
  logic [23:0] answer_psn;
  logic answers_read, is_first_answer;
  logic [11:0] read_offset;
  int read_left, sent_bytes, copied_bytes;
  logic [31:0] answer_crc, next_answer_crc;

  wire is_last_answer = read_left <= MTU;
  logic [7:0] answer_opcode;
  always_comb
    if (!answers_read) answer_opcode = ACKNOWLEDGE;
    else if (is_last_answer) answer_opcode = is_first_answer ? READ_ONLY : READ_LAST;
    else answer_opcode = is_first_answer || fault[MIDDLE_SAYS_FIRST] ? READ_FIRST : READ_MIDDLE;

  int data_start, data_end, icrc_start;
  wire [1:0] pad = is_last_answer && !fault[OMITS_PAD] ? -read_left[1:0] : 0;
  assign data_start = EXTENSION + (answer_opcode == READ_MIDDLE ? 0 : AETH_BYTES);
  assign data_end = data_start + (is_last_answer ? read_left : MTU);
  assign icrc_start = data_end + int'(pad);

  function automatic logic [15:0] ip_checksum(logic [9:0][15:0] words);
    logic [19:0] sum = 0;
    foreach (words[i]) sum += 20'(words[i]);
    repeat (2) sum = 20'(sum[15:0]) + 20'(sum[19:16]);
    return ~sum[15:0];
  endfunction

  localparam logic [7:0] TTL = 64;
  wire [79:0] ip_start = {16'h4500, 16'(icrc_start + ICRC_BYTES - IP), 32'h4000, TTL, 8'd17};
  wire [63:0] ip_addresses = {`FIELD(IP + 16, 4), `FIELD(IP + 12, 4)};
  wire [EXTENSION+AETH_BYTES-1:0][7:0] headers = {
    {`FIELD(6, 6), `FIELD(0, 6), 16'h0800},
    {ip_start, ip_checksum({ip_start, 16'h0, ip_addresses}), ip_addresses},
    {2'b11, cfg_qpn[13:0], ROCE_PORT, 16'(icrc_start + ICRC_BYTES - UDP), 16'h0},
    {answer_opcode, 2'b01, pad, 4'h0, 16'hffff, 8'h0, cfg_peer_qpn, 8'h0, answer_psn},
    {answer_syndrome, fault[MSN_COUNTS_DOWN] ? -msn : msn}
  };
  `undef FIELD

  always_comb begin
    next_answer_crc = answer_crc;
    for (int lane = 0; lane < LANES; lane++) begin
      automatic int at = sent_bytes + lane;
      automatic logic [7:0] value = 0;
      if (at < data_start) value = headers[EXTENSION+AETH_BYTES-1-at];
      else if (at < data_end) value = region_byte(read_offset + 12'(at - data_start));
      if (at >= icrc_start) value = ~8'(next_answer_crc >> 8 * (at - icrc_start));
      // As the byte after it, the TTL is not masked.
      else if (at == IP + 8 && fault[ICRC_COVERS_TTL])
        next_answer_crc = crc_step(next_answer_crc, at + 1, value);
      else next_answer_crc = crc_step(next_answer_crc, at, value);
      m_axis_tkeep[lane] = at < icrc_start + ICRC_BYTES;
      m_axis_tdata[8*lane+:8] = m_axis_tkeep[lane] ? value : 0;
    end
  end

  assign m_axis_tlast = sent_bytes + LANES >= icrc_start + ICRC_BYTES;
  assign m_axis_tvalid = state == ANSWERING && !rst;
  assign s_axis_tready = state == RECEIVING && !rst;

  // ---- One step for each state

  task automatic receive_beat();
    if (frame_bytes < BUFFER_BYTES) begin
      for (int lane = 0; lane < LANES; lane++) frame[frame_bytes+lane] <= s_axis_tdata[8*lane+:8];
      frame_bytes <= frame_bytes + $countones(s_axis_tkeep);
    end
    frame_crc <= next_frame_crc;
    if (s_axis_tlast) state <= JUDGING;
  endtask

  task automatic await_frame();
    state <= RECEIVING;
    frame_bytes <= 0;
    frame_crc <= CRC_START;
  endtask

  task automatic acknowledge(logic [7:0] syndrome, logic [23:0] of_psn);
    state <= ANSWERING;
    answer_syndrome <= syndrome;
    answer_psn <= of_psn;
    answers_read <= 0;
    read_left <= 0;
  endtask

  task automatic start_read();
    acknowledge(ACK, psn);
    answers_read <= 1;
    is_first_answer <= 1;
    read_offset <= reth_offset[11:0];
    read_left <= reth_length;
  endtask

  task automatic execute();
    has_sent_nak <= 0;
    // A READ takes a PSN for each packet of its response.
    expected_psn <= psn + (is_read && reth_length > MTU ? 24'((reth_length + MTU - 1) / MTU) : 1);
    message <= ends ? NO_MESSAGE : is_send ? IN_SEND : IN_WRITE;
    bytes_left <= room - payload_bytes;
    if (ends) msn <= msn + 1;
    if (is_send && starts && receives != '1) receives <= receives - 1;
    if (has_reth) write_offset <= reth_offset[11:0];
    copied_bytes <= 0;
    if (is_read) start_read();
    else state <= COPYING;
  endtask

  task automatic judge();
    if (is_dropped || is_early && has_sent_nak || is_duplicate && fault[IGNORES_DUPLICATES])
      await_frame();
    else if (is_early) begin
      acknowledge(NAK_SEQUENCE, expected_psn);
      has_sent_nak <= 1;
    end else if (is_duplicate) begin
      if (!is_read) acknowledge(ACK, expected_psn - 1);
      else if (is_allowed) start_read();
      else await_frame();
    end else if (verdict == ACK) execute();
    else begin
      acknowledge(verdict, psn);
      has_sent_nak <= 1;
      has_stopped  <= verdict inside {NAK_INVALID, NAK_ACCESS};
    end
  endtask

  task automatic copy_beat();
    if (is_write && copied_bytes < payload_bytes) begin
      for (int lane = 0; lane < LANES; lane++)
        if (copied_bytes + lane < payload_bytes) begin
          region[write_offset+12'(lane)]  <= frame[payload_start+copied_bytes+lane];
          written[write_offset+12'(lane)] <= 1;
        end
      // Only a message's last packet can end within a beat.
      write_offset <= write_offset + 12'(LANES);
      copied_bytes <= copied_bytes + LANES;
    end else if (wants_ack) acknowledge(ACK, psn + 24'(fault[ACKS_NEXT_PSN]));
    else await_frame();
  endtask

  task automatic send_beat();
    sent_bytes <= m_axis_tlast ? 0 : sent_bytes + LANES;
    answer_crc <= m_axis_tlast ? CRC_START : next_answer_crc;
    if (m_axis_tlast && is_last_answer) await_frame();
    else if (m_axis_tlast) begin
      is_first_answer <= 0;
      answer_psn <= answer_psn + 1;
      read_offset <= read_offset + 12'(MTU);
      read_left <= read_left - MTU;
    end
  endtask

  always @(posedge clk)
    if (rst) begin
      await_frame();
      message <= NO_MESSAGE;
      expected_psn <= cfg_psn;
      receives <= cfg_receives;
      msn <= 0;
      has_stopped <= 0;
      has_sent_nak <= 0;
      written <= '0;
      sent_bytes <= 0;
      answer_crc <= CRC_START;
    end else
      case (state)
        RECEIVING: if (s_axis_tvalid) receive_beat();
        JUDGING:   judge();
        COPYING:   copy_beat();
        ANSWERING: if (m_axis_tready) send_beat();
      endcase
endmodule
