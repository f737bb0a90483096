// ibraw for SystemVerilog, over the C library through DPI-C. include/ibraw.h describes each call.
//
// Frames are dynamic arrays of bytes, and times are nanoseconds. A mistake, such as a field name
// that does not exist, ends the simulation with $fatal and says why.

// The classes belong in the package, not in files of their own names.
/* verilator lint_off DECLFILENAME */
package ibraw_pkg;
  typedef byte unsigned bytes_t[];
  typedef longint unsigned u64_t;

  // A user needs only some of a package.
  /* verilator lint_off UNUSEDPARAM */
  localparam int ETHERNET = 1, INFINIBAND = 247;
  /* verilator lint_on UNUSEDPARAM */
  localparam int MAX_FRAME_BYTES = 9216;

  // ---- The C library

  // DPI-C passes it as a plain pointer, to its bytes in order on a little-endian host. An unpacked
  // array would do too, but Verilator writes a line of C++ for each of its elements.
  typedef bit [MAX_FRAME_BYTES-1:0][7:0] buffer_t;
  localparam int ERROR = -1, NONE = -2;

  import "DPI-C" function string ibraw_error();
  import "DPI-C" function chandle ibraw_build(string lines);
  import "DPI-C" function chandle ibraw_read(string path);
  import "DPI-C" function int ibraw_frames_next(
    chandle frames, output buffer_t buffer, input int capacity, output int link, output u64_t time_ns);
  import "DPI-C" function void ibraw_frames_free(chandle frames);
  import "DPI-C" function int ibraw_field(
    int link, buffer_t frame, int length, string name, output u64_t value);
  import "DPI-C" function int ibraw_field_text(
    int link, buffer_t frame, int length, string name, output string value);
  import "DPI-C" function int ibraw_describe(int link, buffer_t frame, int length, output string line);
  import "DPI-C" function int ibraw_matches(int link, buffer_t frame, int length, string filter);
  import "DPI-C" function int ibraw_payload(
    int link, buffer_t frame, int length, output buffer_t buffer, input int capacity);
  import "DPI-C" function int ibraw_icrc(
    int link, buffer_t frame, int length, output int unsigned expected);
  import "DPI-C" function int ibraw_edit(
    int link, buffer_t frame, int length, string edits, output buffer_t buffer, input int capacity);
  import "DPI-C" function chandle ibraw_responder_new(string settings);
  import "DPI-C" function chandle ibraw_requester_new(string settings);
  import "DPI-C" function int ibraw_model_receive(
    chandle model, u64_t now_ns, int link, buffer_t frame, int length);
  import "DPI-C" function int ibraw_model_next(
    chandle model, u64_t now_ns, output buffer_t buffer, input int capacity);
  import "DPI-C" function int ibraw_model_deadline(chandle model, output u64_t time_ns);
  import "DPI-C" function int ibraw_model_read(
    chandle model, u64_t offset, output buffer_t buffer, input int length);
  import "DPI-C" function int ibraw_model_write(chandle model, u64_t offset, buffer_t data, int length);
  import "DPI-C" function int ibraw_requester_post(chandle model, string request);
  import "DPI-C" function int ibraw_requester_completion(
    chandle model, output u64_t id, output u64_t original, output string outcome);
  import "DPI-C" function void ibraw_model_free(chandle model);
  import "DPI-C" function chandle ibraw_checker_new(string settings);
  import "DPI-C" function int ibraw_checker_check(
    chandle handle, u64_t now_ns, int link, buffer_t frame, int length);
  import "DPI-C" function int ibraw_checker_finish(chandle handle);
  import "DPI-C" function int ibraw_checker_finding(
    chandle handle, output u64_t frame, output string rule, output string message);
  import "DPI-C" function void ibraw_checker_free(chandle handle);
  import "DPI-C" function chandle ibraw_writer_new(string path);
  import "DPI-C" function int ibraw_writer_write(
    chandle writer, u64_t now_ns, int link, buffer_t frame, int length);
  import "DPI-C" function int ibraw_writer_close(chandle writer);

  // No function takes time, so all can share one buffer for each direction.
  buffer_t to_c, from_c;

  // Fills `to_c`, and returns the length.
  function automatic int loaded(bytes_t data);
    if (data.size() > MAX_FRAME_BYTES)
      $fatal(1, "ibraw: a frame is past the limit of %0d bytes", MAX_FRAME_BYTES);
    foreach (data[i]) to_c[i] = data[i];
    return data.size();
  endfunction

  function automatic bytes_t unloaded(int length);
    bytes_t data = new[length];
    for (int i = 0; i < length; i++) data[i] = from_c[i];
    return data;
  endfunction

  function automatic int checked(int result);
    if (result == ERROR) $fatal(1, "ibraw: %s", ibraw_error());
    return result;
  endfunction

  function automatic chandle opened(chandle handle);
    if (handle == null) $fatal(1, "ibraw: %s", ibraw_error());
    return handle;
  endfunction

  // ---- One frame

  // Whether it passes a filter, such as "rc-ack && bth.psn == 5".
  function automatic bit passes(bytes_t frame, string filter, int link = ETHERNET);
    int length = loaded(frame);
    return checked(ibraw_matches(link, to_c, length, filter)) == 1;
  endfunction

  // A field of up to 64 bits, such as "bth.psn". The frame must have it.
  function automatic u64_t field(bytes_t frame, string name, int link = ETHERNET);
    int   length = loaded(frame);
    u64_t value;
    if (checked(ibraw_field(link, to_c, length, name, value)) == NONE)
      $fatal(1, "ibraw: the frame has no %s", name);
    return value;
  endfunction

  // Any field, or a fact such as "kind"; empty if the frame lacks it.
  function automatic string field_text(bytes_t frame, string name, int link = ETHERNET);
    int length = loaded(frame);
    string value;
    void'(checked(ibraw_field_text(link, to_c, length, name, value)));
    return value;
  endfunction

  function automatic string describe(bytes_t frame, int link = ETHERNET);
    int length = loaded(frame);
    string line;
    void'(checked(ibraw_describe(link, to_c, length, line)));
    return line;
  endfunction

  function automatic bytes_t payload(bytes_t frame, int link = ETHERNET);
    int length = loaded(frame);
    length = checked(ibraw_payload(link, to_c, length, from_c, MAX_FRAME_BYTES));
    return unloaded(length);
  endfunction

  // The ICRC that the frame should have. Its lowest byte is the first on the wire.
  function automatic int unsigned icrc(bytes_t frame, int link = ETHERNET);
    int length = loaded(frame);
    int unsigned expected;
    if (checked(ibraw_icrc(link, to_c, length, expected)) == NONE)
      $fatal(1, "ibraw: the frame has no ICRC");
    return expected;
  endfunction

  // The frame with edits, such as "bth.psn+=1 icrc=bad".
  function automatic bytes_t edited(bytes_t frame, string edits, int link = ETHERNET);
    int length = loaded(frame);
    length = checked(ibraw_edit(link, to_c, length, edits, from_c, MAX_FRAME_BYTES));
    return unloaded(length);
  endfunction

  // ---- Frames from text and from files

  typedef struct {
    bytes_t data;
    int     link;
    u64_t   time_ns;
  } record_t;
  typedef record_t records_t[$];

  function automatic records_t all_of(chandle frames);
    records_t records = {};
    forever begin
      int link, length;
      u64_t time_ns;
      length = checked(ibraw_frames_next(frames, from_c, MAX_FRAME_BYTES, link, time_ns));
      if (length == NONE) break;
      records.push_back('{unloaded(length), link, time_ns});
    end
    ibraw_frames_free(frames);
    return records;
  endfunction

  // The frames of lines of the frame language, such as "rc-write payload=count:3000".
  function automatic records_t build(string lines);
    chandle frames = opened(ibraw_build(lines));
    return all_of(frames);
  endfunction

  function automatic bytes_t build_one(string line);
    records_t records = build(line);
    if (records.size() != 1) $fatal(1, "ibraw: `%s` makes %0d frames", line, records.size());
    return records[0].data;
  endfunction

  function automatic records_t read_capture(string path);
    chandle frames = opened(ibraw_read(path));
    return all_of(frames);
  endfunction

  class Writer;
    local chandle handle;

    function new(string path);
      handle = opened(ibraw_writer_new(path));
    endfunction

    function void write(u64_t now_ns, bytes_t frame, int link = ETHERNET);
      int length = loaded(frame);
      void'(checked(ibraw_writer_write(handle, now_ns, link, to_c, length)));
    endfunction

    function void close();
      void'(checked(ibraw_writer_close(handle)));
      handle = null;
    endfunction
  endclass

  // ---- The models

  virtual class Model;
    protected chandle handle;

    function void receive(u64_t now_ns, bytes_t frame, int link = ETHERNET);
      int length = loaded(frame);
      void'(checked(ibraw_model_receive(handle, now_ns, link, to_c, length)));
    endfunction

    // Runs the timers. Whether it has a frame to send.
    function bit next(u64_t now_ns, output bytes_t frame);
      int length = checked(ibraw_model_next(handle, now_ns, from_c, MAX_FRAME_BYTES));
      frame = unloaded(length == NONE ? 0 : length);
      return length != NONE;
    endfunction

    // Whether `next` will have something to do with no further input, and when.
    function bit deadline(output u64_t time_ns);
      return checked(ibraw_model_deadline(handle, time_ns)) != NONE;
    endfunction

    function bytes_t read(u64_t offset, int length);
      bytes_t data = new[length];
      foreach (data[i]) begin
        int part = length - i < MAX_FRAME_BYTES ? length - i : MAX_FRAME_BYTES;
        if (i % MAX_FRAME_BYTES == 0)
          void'(checked(ibraw_model_read(handle, offset + u64_t'(i), from_c, part)));
        data[i] = from_c[i%MAX_FRAME_BYTES];
      end
      return data;
    endfunction

    function void write(u64_t offset, bytes_t data);
      foreach (data[i]) begin
        int at = i % MAX_FRAME_BYTES;
        to_c[at] = data[i];
        if (at == MAX_FRAME_BYTES - 1 || i == data.size() - 1)
          void'(checked(ibraw_model_write(handle, offset + u64_t'(i) - u64_t'(at), to_c, at + 1)));
      end
    endfunction

    function void close();
      ibraw_model_free(handle);
      handle = null;
    endfunction
  endclass

  class Responder extends Model;
    function new(string settings);
      handle = opened(ibraw_responder_new(settings));
    endfunction
  endclass

  typedef struct {
    u64_t  id;
    bit    is_success;
    string outcome;
    u64_t  original;    // What an atomic found
  } completion_t;

  class Requester extends Model;
    function new(string settings);
      handle = opened(ibraw_requester_new(settings));
    endfunction

    // Such as "op=write offset=0 len=64 va=0x1000 rkey=7 id=1".
    function void post(string request);
      void'(checked(ibraw_requester_post(handle, request)));
    endfunction

    function bit next_completion(output completion_t completion);
      u64_t id, original;
      string outcome;
      int result = checked(ibraw_requester_completion(handle, id, original, outcome));
      completion = '{id, result == 1, outcome, original};
      return result != NONE;
    endfunction
  endclass

  // ---- The checker

  typedef struct {
    u64_t  frame;
    bit    is_error;
    string rule;
    string message;
  } finding_t;

  class Checker;
    local chandle handle;

    function new(string settings = "strict=1");
      handle = opened(ibraw_checker_new(settings));
    endfunction

    function void check(u64_t now_ns, bytes_t frame, int link = ETHERNET);
      int length = loaded(frame);
      void'(checked(ibraw_checker_check(handle, now_ns, link, to_c, length)));
    endfunction

    // Call it before the last findings are taken: only the end shows what was never answered.
    function void finish();
      void'(checked(ibraw_checker_finish(handle)));
    endfunction

    function bit next_finding(output finding_t finding);
      u64_t frame;
      string rule, message;
      int result = checked(ibraw_checker_finding(handle, frame, rule, message));
      finding = '{frame, result == 1, rule, message};
      return result != NONE;
    endfunction

    function void close();
      ibraw_checker_free(handle);
      handle = null;
    endfunction
  endclass
endpackage
/* verilator lint_on DECLFILENAME */
