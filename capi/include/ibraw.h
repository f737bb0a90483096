// ibraw as a C library. cbindgen writes this file from capi/src.
//
// - A call that fails returns IBRAW_ERROR or NULL, and ibraw_error() says why.
// - A pointer must be valid for the length or capacity that comes with it, and text must end in a
//   zero byte. A null pointer is an error, except for a result that is not wanted.
// - A handle is for one thread at a time, and must not be used once it is freed.
// - Text that a call gives lasts until the same thread's next call that gives text.
// - Times are nanoseconds on the caller's clock. A link is a link type of pcap.

#ifndef IBRAW_H
#define IBRAW_H

#include <stdint.h>

// The call failed, and `ibraw_error` says why.
#define IBRAW_ERROR -1

// There is no such thing, or no more of them.
#define IBRAW_NONE -2

// The link type of Ethernet frames.
#define IBRAW_ETHERNET 1

// The link type of native InfiniBand frames, from the LRH to the VCRC.
#define IBRAW_INFINIBAND 247

// A model takes no frame, and a checker none, while this many of its results are unread.
#define IBRAW_MAX_UNREAD 16384

// Judges both directions of a link.
typedef struct IbrawChecker IbrawChecker;

// A sequence of frames.
typedef struct IbrawFrames IbrawFrames;

// A responder or a requester.
typedef struct IbrawModel IbrawModel;

// A capture file that is being written.
typedef struct IbrawWriter IbrawWriter;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Why this thread's latest failed call failed. It lasts until the next failure.
const char *ibraw_error(void);

// Makes a checker from settings such as `strict=1 ignore=nak,timeout`. Strict says that it is shown
// every frame, exactly, as in a simulation.
IbrawChecker *ibraw_checker_new(const char *settings);

// Shows it the next frame of either direction. Frames count from 1. Returns 0.
int ibraw_checker_check(IbrawChecker *checker,
                        uint64_t now_ns,
                        int link,
                        const uint8_t *frame,
                        int length);

// Says that no more frames come, which settles what was open, such as a request with no answer.
// Returns 0.
int ibraw_checker_finish(IbrawChecker *checker);

// Takes the oldest finding. Returns 1 for an error, 0 for a warning, and IBRAW_NONE if there is none.
int ibraw_checker_finding(IbrawChecker *checker,
                          uint64_t *frame,
                          const char **rule,
                          const char **message);

// Frees a checker, unless it is null.
void ibraw_checker_free(IbrawChecker *checker);

// Builds the frames of each line of the frame language, such as `rc-write payload=count:3000`.
IbrawFrames *ibraw_build(const char *lines);

// Opens a pcap, pcapng, ERF or hex file, which is read as its frames are taken.
IbrawFrames *ibraw_read(const char *path);

// Takes the next frame, and returns its length, or IBRAW_NONE at the end. A frame that does not fit
// is an error, and stays the next.
int ibraw_frames_next(IbrawFrames *frames,
                      uint8_t *buffer,
                      int capacity,
                      int *link,
                      uint64_t *time_ns);

// Frees a sequence, unless it is null.
void ibraw_frames_free(IbrawFrames *frames);

// Makes a responder from settings such as `qp=0x11 peer_qp=0x22 psn=5 va=0x1000 rkey=7`.
IbrawModel *ibraw_responder_new(const char *settings);

// Makes a requester from settings such as `qp=0x22 peer_qp=0x11 psn=5 ack_timeout=20us`.
IbrawModel *ibraw_requester_new(const char *settings);

// Gives the model a frame that has arrived. Returns 0.
int ibraw_model_receive(IbrawModel *model,
                        uint64_t now_ns,
                        int link,
                        const uint8_t *frame,
                        int length);

// Runs the model's timers, takes the next frame that it sends, and returns its length, or IBRAW_NONE.
// A frame that does not fit is an error, and stays the next.
int ibraw_model_next(IbrawModel *model,
                     uint64_t now_ns,
                     uint8_t *buffer,
                     int capacity);

// When `ibraw_model_next` next has something to do. Returns 0, or IBRAW_NONE if only a frame or a
// request can change that.
int ibraw_model_deadline(IbrawModel *model, uint64_t *time_ns);

// Copies bytes out of the model's memory, whose offsets start at 0. Returns `length`.
int ibraw_model_read(IbrawModel *model, uint64_t offset, uint8_t *buffer, int length);

// Copies bytes into the model's memory. Returns `length`.
int ibraw_model_write(IbrawModel *model, uint64_t offset, const uint8_t *data, int length);

// Posts a request such as `op=write offset=0 len=64 va=0x1000 rkey=7 id=1`, whose data is at `offset`
// in the requester's memory. Returns 0.
int ibraw_requester_post(IbrawModel *model,
                         const char *request);

// Takes the oldest completion of a posted request. Returns 1 for success, 0 for failure, and
// IBRAW_NONE if there is none. `original` gets what an atomic found, and `outcome` the status in
// words. Messages that the peer sent are passed over.
int ibraw_requester_completion(IbrawModel *model,
                               uint64_t *id,
                               uint64_t *original,
                               const char **outcome);

// Frees a model, unless it is null.
void ibraw_model_free(IbrawModel *model);

// Reads a field of up to 64 bits, such as `bth.psn`, or `payload_len`. Returns 0, or IBRAW_NONE if
// the frame lacks it.
int ibraw_field(int link, const uint8_t *frame, int length, const char *name, uint64_t *value);

// Reads any field, or a fact such as `kind`, as `--fields` prints it. Returns 0, or IBRAW_NONE if the
// frame lacks it.
int ibraw_field_text(int link,
                     const uint8_t *frame,
                     int length,
                     const char *name,
                     const char **value);

// Gives the line of the frame language that builds this frame. Returns 0.
int ibraw_describe(int link, const uint8_t *frame, int length, const char **line);

// Returns 1 if the frame passes a filter such as `rc-ack && bth.psn == 5`, and else 0.
int ibraw_matches(int link, const uint8_t *frame, int length, const char *filter);

// Copies the payload without its pad, and returns its length. `buffer` may be `frame`.
int ibraw_payload(int link, const uint8_t *frame, int length, uint8_t *buffer, int capacity);

// Returns 1 if the ICRC is right, 0 if it is wrong, and IBRAW_NONE if the frame has none. `expected`
// gets the right one, whose lowest byte is the first on the wire.
int ibraw_icrc(int link,
               const uint8_t *frame,
               int length,
               uint32_t *expected);

// Copies the frame with edits such as `bth.psn+=1 icrc=ok`, and returns the new length. Checksums
// that were right stay right. An edit that the frame has no place for is an error. `buffer` may be
// `frame`.
int ibraw_edit(int link,
               const uint8_t *frame,
               int length,
               const char *edits,
               uint8_t *buffer,
               int capacity);

// Creates or replaces a .pcap, .pcapng or .hex file.
IbrawWriter *ibraw_writer_new(const char *path);

// Appends a frame. It is in the file at once, since a simulation that fails closes nothing. Returns 0.
int ibraw_writer_write(IbrawWriter *writer,
                       uint64_t now_ns,
                       int link,
                       const uint8_t *frame,
                       int length);

// Finishes the file and frees the writer, even if that fails, unless it is null. Returns 0.
int ibraw_writer_close(IbrawWriter *writer);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* IBRAW_H */
