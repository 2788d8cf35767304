// Lockstep from C. Both ends run on one thread, and take turns with a limit on their waits.
#include "check.h"

static const char RIG[] = "version = 1\n"
                          "[[wall]]\nname = 'front'\n"
                          "lower_left = [-1, 0, -1]\nlower_right = [1, 0, -1]\nupper_left = [-1, 2, -1]\n"
                          "[[node]]\nname = 'front'\nwall = 'front'\neye = 'left'\n";

static bool is_near(float value, float wanted) { return value > wanted - 1e-4f && value < wanted + 1e-4f; }

static void a_wall_is_projected(const LockstepLayout *layout) {
    LockstepViewport viewport;
    LockstepPose head = {.position = {0.032f, 1, 0}, .rotation = {.w = 1}, .scale = {1, 1, 1}};
    LockstepProjection projection;
    PulseVector eye;
    size_t count;
    OK(lockstep_layout_viewports(layout, "front", &viewport, 1, &count));
    CHECK(count == 1 && viewport.eye == LOCKSTEP_EYE_LEFT && viewport.width == 1);
    OK(lockstep_layout_eye_position(layout, "front", 0, &head, &eye));

    // The left eye is a metre from the middle of a wall of two metres, so it sees 90 degrees.
    OK(lockstep_wall_project(&viewport.wall, &eye, 0.5f, 10, LOCKSTEP_DEPTH_RANGE_ZERO_TO_ONE, &projection));
    CHECK(is_near(projection.left, -0.5f) && is_near(projection.top, 0.5f));
    CHECK(is_near(projection.matrix[0], 1) && is_near(projection.matrix[11], -1));
    CHECK(is_near(projection.view[13], -1));

    FAILS(lockstep_wall_project(&viewport.wall, &eye, 0, 10, 0, &projection), INVALID_ARGUMENT, "");
    eye.z = -2;
    CHECK(lockstep_wall_project(&viewport.wall, &eye, 1, 10, 0, &projection) == PULSE_STATUS_EMPTY);
    FAILS(lockstep_layout_viewports(layout, "floor", &viewport, 1, &count), INVALID_ARGUMENT, "floor");
    FAILS(lockstep_layout_eye_position(layout, "front", 1, &head, &eye), INVALID_ARGUMENT, "viewport");
}

static void gather(const LockstepLayout *layout, LockstepNode **leader, LockstepNode **follower) {
    LockstepOptions options = {.size = sizeof options, .layout = layout, .join_timeout_ms = 60000};
    uint16_t port;
    char address[32];
    OK(lockstep_node_new("leader", "127.0.0.1:0", &options, leader));
    OK(lockstep_node_cancel(*leader));
    FAILS(lockstep_leader_wait_for_followers(*leader), CANCELLED, "front");
    OK(lockstep_leader_port(*leader, &port));
    snprintf(address, sizeof address, "127.0.0.1:%d", port);
    OK(lockstep_node_new("front", address, &options, follower));
    OK(lockstep_node_set_wait_limit(*leader, 50));
    OK(lockstep_node_set_wait_limit(*follower, 50));
    UNTIL(lockstep_leader_wait_for_followers(*leader) == PULSE_STATUS_OK) {
        lockstep_follower_join(*follower, NULL);
    }
    OK(lockstep_node_set_wait_limit(*leader, 0));
    OK(lockstep_node_set_wait_limit(*follower, 0));
}

static void a_desync_is_found(const LockstepLayout *layout) {
    LockstepNode *leader, *follower;
    LockstepBundle *sent, *received;
    gather(layout, &leader, &follower);
    OK(lockstep_bundle_new(&sent));
    OK(lockstep_bundle_new(&received));
    FAILS(lockstep_leader_begin_frame(follower, NULL, 0, NULL), WRONG_STATE, "follower");
    FAILS(lockstep_bundle_decode(received, (const uint8_t *)"?", 1), INVALID_ARGUMENT, "version");

    for (uint64_t frame = 0; frame < 100; frame++) {
        uint8_t payload[256];
        size_t size;
        uint64_t number, ours = lockstep_hash_start(), theirs = ours;
        LockstepBundleHeader header;
        OK(lockstep_bundle_advance(sent, frame * 1000));
        OK(lockstep_bundle_encode(sent, payload, sizeof payload, &size));
        OK(lockstep_hash_bytes(&ours, payload, size));
        OK(lockstep_leader_begin_frame(leader, payload, size, NULL));

        memset(payload, 0, sizeof payload);
        OK(lockstep_follower_begin_frame(follower, &number));
        OK(lockstep_follower_payload(follower, payload, sizeof payload, &size));
        OK(lockstep_bundle_decode(received, payload, size));
        OK(lockstep_bundle_header(received, &header));
        CHECK(number == frame && header.time_ns == frame * 1000);
        OK(lockstep_hash_bytes(&theirs, payload, frame < 60 ? size : size - 1));
        OK(lockstep_node_end_frame(follower, &theirs));
        OK(lockstep_node_end_frame(leader, &ours));
    }

    LockstepNodeReport nodes[2];
    LockstepEventKind kind;
    char text[256];
    OK(lockstep_leader_finish(leader));
    CHECK(lockstep_follower_begin_frame(follower, NULL) == PULSE_STATUS_FINISHED);
    OK(lockstep_leader_report(leader, nodes, 2, NULL));
    CHECK(!strcmp(nodes[1].name, "front") && nodes[1].frames == 100 && nodes[1].desynced_at == 60);
    CHECK(nodes[0].desynced_at == -1);
    FAILS(lockstep_node_poll_event(leader, &kind, text, 1, NULL), SHORT_BUFFER, "");
    do OK(lockstep_node_poll_event(leader, &kind, text, sizeof text, NULL));
    while (kind != LOCKSTEP_EVENT_KIND_DESYNCED);
    CHECK(strstr(text, "front"));
}

// Unlike a Rust program, this one dies of SIGPIPE if the library writes carelessly.
static void a_lost_follower_stops_the_leader_and_not_the_process(const LockstepLayout *layout) {
    static uint8_t payload[1 << 19];
    LockstepNode *leader, *follower;
    gather(layout, &leader, &follower);
    OK(lockstep_node_quit(follower, "out of coffee"));
    PulseStatus status = PULSE_STATUS_OK;
    UNTIL(status != PULSE_STATUS_OK) status = lockstep_leader_begin_frame(leader, payload, sizeof payload, NULL);
    FAILS(status, STOPPED, "front");
}

int main(void) {
    LockstepLayout *layout;
    FAILS(lockstep_layout_parse("version = 1\nhed = 3", &layout), INVALID_ARGUMENT, "line 2");
    FAILS(lockstep_layout_load("no such file", &layout), SYSTEM, "");
    OK(lockstep_layout_parse(RIG, &layout));
    a_wall_is_projected(layout);
    a_desync_is_found(layout);
    a_lost_follower_stops_the_leader_and_not_the_process(layout);

    CHECK(pulse_handle_count() == 7);
    OK(pulse_free_all());
    CHECK(pulse_handle_count() == 0);
    FAILS(lockstep_layout_free(layout), INVALID_HANDLE, "freed");
    puts("cluster.c: ok");
    return 0;
}
