// Drives rc_responder from ibraw's requester. ibraw's checker judges the link, and each answer is
// compared with that of ibraw's responder.
//
// +fault=N switches on one of the design's faults. The link is recorded in responder.pcap.
module testbench;
  timeunit 1ns; timeprecision 1ps;
  import ibraw_pkg::*;

  localparam logic [23:0] QPN = 'h11, PEER_QPN = 'h22, PSN = 'hfffffc;
  localparam logic [63:0] VA = 'h1000;
  localparam logic [31:0] RKEY = 7;
  localparam int REGION_BYTES = 4096;

  logic clk = 0, rst = 1;
  initial forever #2 clk = !clk;

  logic [63:0] s_axis_tdata, m_axis_tdata;
  logic [7:0] s_axis_tkeep, m_axis_tkeep, fault_enable = 0, peek_data;
  logic s_axis_tlast, s_axis_tvalid = 0, s_axis_tready;
  logic m_axis_tlast, m_axis_tvalid, m_axis_tready = 0;
  logic [11:0] peek_offset = 0;

  rc_responder #(.FAULTS(255)) dut (
      .*,
      .cfg_qpn(QPN),
      .cfg_peer_qpn(PEER_QPN),
      .cfg_psn(PSN),
      .cfg_va(VA),
      .cfg_rkey(RKEY),
      .cfg_access('1),
      .cfg_receives('1),
      .cfg_receive_size('1),
      .cfg_rnr_timer(5'd12),
      .cfg_fill('0)
  );

  Requester requester;
  Responder reference;
  Checker scoreboard;
  Writer recording;

  // ---- Verdicts

  bit failures[string];
  u64_t frames_seen = 0, damaged_frame = 0;

  function automatic void fail(string rule, string message);
    if (failures.exists(rule) == 0) $display("%0d ns: %s: %s", $time, rule, message);
    failures[rule] = 1;
  endfunction

  function automatic void take_findings();
    finding_t finding;
    while (scoreboard.next_finding(finding))
      if (finding.is_error && finding.frame != damaged_frame)
        fail(finding.rule, $sformatf("frame %0d: %s", finding.frame, finding.message));
  endfunction

  function automatic void observe(bytes_t frame);
    frames_seen++;
    recording.write($time, frame);
    scoreboard.check($time, frame);
    take_findings();
  endfunction

  // What two responders must agree on. Ports, TTLs and the like are each one's choice.
  function automatic string essence(bytes_t frame);
    string names[5] = '{"kind", "bth.psn", "aeth.syndrome", "aeth.msn", "payload"};
    essence = "";
    foreach (names[i]) essence = {essence, " ", field_text(frame, names[i])};
  endfunction

  // ---- The bus, with gaps and back pressure. It is driven on the falling edge.

  task automatic drive(bytes_t frame);
    for (int at = 0; at < frame.size(); at += 8) begin
      while ($urandom_range(3) == 0) @(negedge clk);
      foreach (s_axis_tkeep[lane]) begin
        s_axis_tkeep[lane] = at + lane < frame.size();
        s_axis_tdata[8*lane+:8] = at + lane < frame.size() ? frame[at+lane] : 8'($urandom);
      end
      s_axis_tlast  = at + 8 >= frame.size();
      s_axis_tvalid = 1;
      while (!s_axis_tready) @(negedge clk);
      @(negedge clk) s_axis_tvalid = 0;
    end
  endtask

  // Gathers frames until the design is ready for the next request.
  task automatic collect(output bytes_t answers[$]);
    byte unsigned frame[$] = {};
    answers = {};
    while (!s_axis_tready) begin
      m_axis_tready = $urandom_range(3) != 0;
      if (m_axis_tvalid && m_axis_tready) begin
        for (int lane = 0; lane < 8; lane++)
          if (m_axis_tkeep[lane]) frame.push_back(m_axis_tdata[8*lane+:8]);
        if (m_axis_tlast) begin
          bytes_t whole = new[frame.size()];
          foreach (whole[i]) whole[i] = frame[i];
          answers.push_back(whole);
          frame = {};
        end
      end
      @(negedge clk);
    end
  endtask

  // ---- The link

  typedef enum {NO_MISHAP, LOSE_REQUEST, DAMAGE_REQUEST, LOSE_ANSWER, WRONG_KEY} mishap_e;

  task automatic exchange(bytes_t request, mishap_e mishap);
    bytes_t answers[$], golden;
    string found = "", expected = "";
    if (mishap == DAMAGE_REQUEST) begin
      request = edited(request, "icrc=bad");
      damaged_frame = frames_seen + 1;
    end
    observe(request);
    if (mishap == LOSE_REQUEST) return;

    reference.receive($time, request);
    while (reference.next($time, golden)) expected = {expected, essence(golden)};
    drive(request);
    collect(answers);
    foreach (answers[i]) begin
      found = {found, essence(answers[i])};
      if (mishap != LOSE_ANSWER) begin
        observe(answers[i]);
        requester.receive($time, answers[i]);
      end
    end
    if (found != expected)
      fail("model", $sformatf("frame %0d draws `%s`, not `%s`", frames_seen, brief(found), brief(expected)));
  endtask

  function automatic string brief(string text);
    return text.len() > 60 ? {text.substr(0, 59), "..."} : text;
  endfunction

  // ---- The test

  typedef struct {
    string   work;    // With the same offset in the requester's memory and in the region
    int      offset;
    mishap_e mishap;  // It befalls the first frame
  } step_t;

  step_t steps[11] = '{
      '{"op=write len=0", 0, NO_MISHAP},
      '{"op=write len=1", 4095, NO_MISHAP},
      '{"op=write len=2501", 3, NO_MISHAP},
      '{"op=send len=1500", 0, NO_MISHAP},
      '{"op=read len=5", 3, NO_MISHAP},
      '{"op=read len=3072", 1, NO_MISHAP},
      '{"op=write len=3000", 1000, LOSE_REQUEST},
      '{"op=write len=8", 8, DAMAGE_REQUEST},
      '{"op=write len=8", 16, LOSE_ANSWER},
      '{"op=read len=2048", 0, LOSE_ANSWER},
      '{"op=write len=3", 0, WRONG_KEY}
  };

  task automatic perform(step_t step);
    bytes_t request;
    completion_t completion;
    mishap_e mishap = step.mishap;
    string work = $sformatf("%s offset=%0d", step.work, step.offset);
    if (step.work.substr(3, 6) != "send")
      work = $sformatf("%s va=%0d rkey=%0d", work, VA + 64'(step.offset), RKEY + 32'(mishap == WRONG_KEY));
    requester.post(work);
    while (!requester.next_completion(completion))
      if (requester.next($time, request)) begin
        exchange(request, mishap);
        mishap = NO_MISHAP;
      end else repeat (16) @(negedge clk);
    if (completion.is_success == (step.mishap == WRONG_KEY))
      fail("completion", {work, ": ", completion.outcome});
  endtask

  task automatic compare_memory();
    bytes_t expected = reference.read(0, REGION_BYTES);
    foreach (expected[i]) begin
      peek_offset = 12'(i);
      @(negedge clk);
      if (peek_data != expected[i]) fail("memory", $sformatf("the byte at offset %0d differs", i));
    end
  endtask

  initial begin
    automatic bytes_t data = new[REGION_BYTES];
    automatic string verdict = "";
    int fault;
    if ($value$plusargs("fault=%d", fault)) fault_enable = 8'(1 << fault);
    requester = new($sformatf("qp=%0d peer_qp=%0d psn=%0d ack_timeout=10us", PEER_QPN, QPN, PSN));
    reference = new($sformatf("qp=%0d peer_qp=%0d psn=%0d va=%0d rkey=%0d", QPN, PEER_QPN, PSN, VA, RKEY));
    // NAKs are provoked here, and the model says which are right.
    scoreboard = new("strict=1 ignore=nak");
    recording = new("responder.pcap");
    foreach (data[i]) data[i] = 8'($urandom);
    requester.write(0, data);
    repeat (2) @(negedge clk);
    rst = 0;
    @(negedge clk);

    // A request that fails stops its QP.
    foreach (steps[i]) if (failures.exists("completion") == 0) perform(steps[i]);
    compare_memory();

    scoreboard.finish();
    take_findings();
    recording.close();
    foreach (failures[rule]) verdict = {verdict, " ", rule};
    if (verdict != "") $fatal(1, "FAILED:%s", verdict);
    $display("PASSED: %0d frames", frames_seen);
    $finish;
  end
endmodule
