// The C library, as a user calls it. It writes exchange.pcap in the current folder.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../include/ibraw.h"

#define REQUIRE(condition)                                                                 \
    do {                                                                                   \
        if (!(condition)) {                                                                \
            fprintf(stderr, "line %d: %s; last error: %s\n", __LINE__, #condition, ibraw_error()); \
            exit(1);                                                                       \
        }                                                                                  \
    } while (0)
#define REFUSED(failure, cause) REQUIRE((failure) && strstr(ibraw_error(), cause))
#define FRAME IBRAW_ETHERNET, frame, length

static uint8_t frame[2048];
static int length;

static void build(const char *line) {
    IbrawFrames *frames = ibraw_build(line);
    length = ibraw_frames_next(frames, frame, sizeof frame, NULL, NULL);
    REQUIRE(length > 0);
    ibraw_frames_free(frames);
}

static uint64_t field(const char *name) {
    uint64_t value;
    REQUIRE(ibraw_field(FRAME, name, &value) == 0);
    return value;
}

static void a_frame_is_built_read_and_edited(void) {
    const char *text;
    uint8_t payload[8];
    uint32_t icrc;

    build("rc-write bth.psn=0x123456 reth.va=0xfedcba9876543210 payload=text:hello");
    REQUIRE(memcmp(frame + 51, "\x12\x34\x56\xfe\xdc", 5) == 0);
    REQUIRE(field("reth.va") == 0xfedcba9876543210 && field("payload_len") == 5);
    REQUIRE(ibraw_field(FRAME, "aeth.msn", NULL) == IBRAW_NONE);
    REQUIRE(ibraw_field_text(FRAME, "kind", &text) == 0 && strcmp(text, "rc-write-only") == 0);
    REQUIRE(ibraw_field_text(FRAME, "aeth.msn", &text) == IBRAW_NONE && !*text);
    REQUIRE(ibraw_describe(FRAME, &text) == 0 && strstr(text, "rc-write-only "));
    REQUIRE(ibraw_matches(FRAME, "rc-write && bth.pad == 3") == 1 && ibraw_matches(FRAME, "cnp") == 0);
    REQUIRE(ibraw_payload(FRAME, payload, sizeof payload) == 5 && memcmp(payload, "hello", 5) == 0);

    REQUIRE(ibraw_edit(FRAME, "bth.psn+=1", frame, sizeof frame) == length);
    REQUIRE(field("bth.psn") == 0x123457 && ibraw_icrc(FRAME, NULL) == 1);
    frame[70] ^= 1;
    REQUIRE(ibraw_icrc(FRAME, &icrc) == 0);
    for (int i = 0; i < 4; i++) frame[length - 4 + i] = icrc >> 8 * i;
    REQUIRE(ibraw_icrc(FRAME, NULL) == 1);
    REQUIRE(ibraw_icrc(IBRAW_ETHERNET, frame, 14, NULL) == IBRAW_NONE);
}

static void frames_keep_their_link_and_wait_for_room(void) {
    int link, count = 0;
    IbrawFrames *frames = ibraw_build("rc-send wire=ib payload=count:3000");
    REFUSED(ibraw_frames_next(frames, frame, 100, NULL, NULL) == IBRAW_ERROR, "do not fit");
    while ((length = ibraw_frames_next(frames, frame, sizeof frame, &link, NULL)) >= 0) {
        REQUIRE(link == IBRAW_INFINIBAND && ibraw_icrc(link, frame, length, NULL) == 1);
        count++;
    }
    REQUIRE(count == 3 && length == IBRAW_NONE);
    ibraw_frames_free(frames);
}

// The first frame is lost, so the requester must go back.
static void the_models_converse_and_are_recorded(void) {
    IbrawModel *models[] = {
        ibraw_requester_new("qp=0x22 peer_qp=0x11 psn=0xffffff ack_timeout=20us"),
        ibraw_responder_new("qp=0x11 peer_qp=0x22 psn=0xffffff va=0x1000 rkey=7 size=4096"),
    };
    IbrawChecker *checker = ibraw_checker_new("strict=1");
    IbrawWriter *writer = ibraw_writer_new("exchange.pcap");
    uint8_t sent[3000], found[3000];
    uint64_t id, original, time, count = 0;
    const char *text;

    for (size_t i = 0; i < sizeof sent; i++) sent[i] = i % 251;
    REQUIRE(ibraw_model_write(models[0], 0, sent, sizeof sent) == sizeof sent);
    REQUIRE(ibraw_requester_post(models[0], "op=write len=3000 va=0x1008 rkey=7 id=1") == 0);
    REQUIRE(ibraw_requester_post(models[0], "op=read offset=4096 len=3000 va=0x1008 rkey=7 id=2") == 0);
    for (int i = 0; i < 2; i++)
        REQUIRE(ibraw_requester_post(models[0], "op=fetch-add va=0x1000 rkey=7 add=5 id=3") == 0);
    REQUIRE(ibraw_model_deadline(models[0], &time) == 0 && time == 0);
    for (uint64_t now = 1000; now < 100000; now += 1000) {
        int side = now / 1000 % 2;
        while ((length = ibraw_model_next(models[side], now, frame, sizeof frame)) >= 0) {
            REQUIRE(ibraw_checker_check(checker, now, FRAME) == 0);
            REQUIRE(ibraw_writer_write(writer, now, FRAME) == 0);
            REQUIRE(++count == 1 || ibraw_model_receive(models[!side], now, FRAME) == 0);
        }
    }
    for (int i = 0; i < 4; i++)
        REQUIRE(ibraw_requester_completion(models[0], &id, &original, &text) == 1);
    REQUIRE(id == 3 && original == 5 && strcmp(text, "success") == 0);
    REQUIRE(ibraw_requester_completion(models[0], NULL, NULL, NULL) == IBRAW_NONE);
    REQUIRE(ibraw_model_read(models[1], 8, found, 3000) == 3000 && memcmp(sent, found, 3000) == 0);
    REQUIRE(ibraw_model_read(models[0], 4096, found, 3000) == 3000 && memcmp(sent, found, 3000) == 0);
    REQUIRE(ibraw_model_deadline(models[1], NULL) == IBRAW_NONE);

    REQUIRE(ibraw_checker_finish(checker) == 0);
    REQUIRE(ibraw_checker_finding(checker, NULL, &text, NULL) == 0 && strcmp(text, "nak") == 0);
    while ((length = ibraw_checker_finding(checker, NULL, NULL, NULL)) == 0) continue;
    REQUIRE(length == IBRAW_NONE && ibraw_writer_close(writer) == 0);

    IbrawFrames *frames = ibraw_read("exchange.pcap");
    REQUIRE(ibraw_frames_next(frames, frame, sizeof frame, NULL, &time) > 0 && time == 2000);
    while (ibraw_frames_next(frames, frame, sizeof frame, NULL, NULL) >= 0) count--;
    REQUIRE(count == 1);

    REFUSED(ibraw_model_next(models[0], 5, frame, 0) == IBRAW_ERROR, "went back");
    REFUSED(ibraw_model_read(models[1], 4095, frame, 2) == IBRAW_ERROR, "not within");
    REFUSED(ibraw_model_read(models[1], UINT64_MAX, frame, 2) == IBRAW_ERROR, "not within");
    REFUSED(ibraw_requester_post(models[1], "op=send len=1") == IBRAW_ERROR, "is a responder");
    REFUSED(ibraw_requester_post(models[0], "op=write len=1 va=0") == IBRAW_ERROR, "rkey=N is missing");
    REFUSED(ibraw_requester_post(models[0], "op=send len=1 va=0") == IBRAW_ERROR, "not a setting");
    REFUSED(ibraw_checker_finish(checker) == IBRAW_ERROR, "has finished");
    ibraw_frames_free(frames);
    ibraw_checker_free(checker);
    ibraw_model_free(models[0]);
    ibraw_model_free(models[1]);
}

static void mistakes_are_named(void) {
    build("rc-ack ip.dst=::2");
    REFUSED(!ibraw_build("rc-ack bth.pns=1"), "did you mean `bth.psn`?");
    REFUSED(!ibraw_build(NULL), "null");
    REFUSED(!ibraw_build("\xff"), "UTF-8");
    REFUSED(!ibraw_read("missing.pcap"), "missing.pcap");
    REFUSED(!ibraw_writer_new("missing/out.pcap"), "out.pcap");
    REFUSED(!ibraw_responder_new("rky=7"), "did you mean `rkey`?");
    REFUSED(!ibraw_responder_new("mtu=1000"), "MTU");
    REFUSED(!ibraw_requester_new("size=0x40000001"), "limit of 1073741824 bytes");
    REFUSED(!ibraw_checker_new("ignore=nak,bad-ircc"), "did you mean `bad-icrc`?");
    REFUSED(ibraw_field(FRAME, "ip.dst", NULL) == IBRAW_ERROR, "read it as text");
    REFUSED(ibraw_edit(FRAME, "reth.va=1", frame, sizeof frame) == IBRAW_ERROR, "no place for");
    REFUSED(ibraw_icrc(IBRAW_ETHERNET, NULL, 60, NULL) == IBRAW_ERROR, "null");
    REFUSED(ibraw_icrc(IBRAW_ETHERNET, frame, -1, NULL) == IBRAW_ERROR, "negative");
    REFUSED(ibraw_icrc(-1, frame, length, NULL) == IBRAW_ERROR, "link type");
    REFUSED(ibraw_model_next(NULL, 0, frame, 0) == IBRAW_ERROR, "null");
    ibraw_model_free(NULL);
}

// "Unread frames of a model, or findings of a checker" in docs/limits.md.
static void unread_results_have_a_limit(void) {
    IbrawModel *responder = ibraw_responder_new("qp=2");
    IbrawChecker *checker = ibraw_checker_new("");
    build("rc-send bth.dest_qp=2");
    for (int i = 0; i < IBRAW_MAX_UNREAD; i++) REQUIRE(ibraw_model_receive(responder, 0, FRAME) == 0);
    REFUSED(ibraw_model_receive(responder, 0, FRAME) == IBRAW_ERROR, "limit of 16384 unread frames");

    build("rc-ack icrc=bad");
    int count = 0;
    while (count <= 2 * IBRAW_MAX_UNREAD && ibraw_checker_check(checker, count, FRAME) == 0) count++;
    REFUSED(count == IBRAW_MAX_UNREAD, "limit of 16384 unread findings");
    REQUIRE(ibraw_checker_finding(checker, NULL, NULL, NULL) == 1);
    REQUIRE(ibraw_checker_check(checker, count, FRAME) == 0);
    ibraw_model_free(responder);
    ibraw_checker_free(checker);
}

int main(void) {
    a_frame_is_built_read_and_edited();
    frames_keep_their_link_and_wait_for_room();
    the_models_converse_and_are_recorded();
    mistakes_are_named();
    unread_results_have_a_limit();
    return 0;
}
