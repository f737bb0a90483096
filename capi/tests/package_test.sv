// The parts of ibraw_pkg that the example's testbench does not use, and the files that ibraw writes
// for testbenches with no DPI-C. tests/simulation.sh makes the files, and reads echoed.txt back.
module package_test;
  timeunit 1ns; timeprecision 1ps;
  import ibraw_pkg::*;

  `define REQUIRE(condition) if (!(condition)) $fatal(1, "line %0d does not hold", `__LINE__)

  task automatic frames_are_built_and_read();
    records_t native = build("rc-write wire=ib bth.psn=5 payload=count:3000");
    bytes_t frame = build_one("rc-send payload=hex:0102030405");
    bytes_t data = payload(frame);
    int last = frame.size() - 1;
    `REQUIRE(native.size() == 3 && native[2].link == INFINIBAND);
    `REQUIRE(field(native[2].data, "bth.psn", INFINIBAND) == 7);
    `REQUIRE(data.size() == 5 && data[4] == 5);
    `REQUIRE(passes(frame, "bth.pad == 3") && !passes(frame, "rc-ack"));
    `REQUIRE(icrc(frame) == {frame[last], frame[last-1], frame[last-2], frame[last-3]});
    `REQUIRE(build_one(describe(frame)) == frame);
  endtask

  task automatic memory_of_any_size_is_copied();
    Responder model = new("size=30000");
    bytes_t data = new[2 * MAX_FRAME_BYTES + 5];
    u64_t time_ns;
    foreach (data[i]) data[i] = 8'(i % 251);
    model.write(7, data);
    `REQUIRE(model.read(7, data.size()) == data);
    `REQUIRE(!model.deadline(time_ns) || time_ns == '1);
    model.close();
  endtask

  task automatic plain_files_hold_the_captures_frames();
    records_t frames = read_capture("stimulus.pcap");
    logic [7:0] memory[4096];
    logic [255:0] data;
    logic [31:0] keep;
    logic last;
    int beats = $fopen("stimulus.axis", "r"), echoed = $fopen("echoed.txt", "w"), at = 0;
    $readmemh("stimulus.mem", memory);
    `REQUIRE(frames.size() == 4);
    foreach (frames[i]) begin
      bytes_t frame = frames[i].data;
      foreach (frame[j]) begin
        if (j % 32 == 0) begin
          `REQUIRE($fscanf(beats, "%h %h %h\n", data, keep, last) == 3);
          `REQUIRE(last == (j + 32 >= frame.size()));
          `REQUIRE($countones(keep) == (last ? frame.size() - j : 32));
          $fdisplay(echoed, "%h %h %h", data, keep, last);
        end
        `REQUIRE(keep[j%32] && data[8*(j%32)+:8] == frame[j]);
        `REQUIRE(memory[at+j] == frame[j]);
      end
      at += frame.size();
    end
    $fclose(echoed);
  endtask

  initial begin
    if ($test$plusargs("mistake")) void'(build_one("rc-ack bth.pns=1"));
    frames_are_built_and_read();
    memory_of_any_size_is_copied();
    plain_files_hold_the_captures_frames();
    $finish;
  end
endmodule
