// The client from C. The argument is the URL of a local realm, in which `counterpart friend` walks.
#include "check.h"

static PulseClientEvent event;
static uint8_t *parts;
static size_t capacity;

// Takes events until one is of this kind. The buffer has no byte to spare, so that the sanitizer
// sees a write beyond it.
static bool next(PulseClient *client, PulseEventKind kind) {
    for (;;) {
        size_t size;
        PulseStatus status = pulse_client_poll_event(client, &event, parts, capacity, &size);
        if (status == PULSE_STATUS_SHORT_BUFFER) {
            CHECK(size > capacity && (parts = realloc(parts, capacity = size)));
        } else if (status == PULSE_STATUS_EMPTY) {
            return false;
        } else {
            OK(status);
            if (event.kind == kind) return true;
        }
    }
}

static PulseClient *guest(const char *realm, uint32_t voice) {
    PulseClientOptions options = {.size = sizeof options, .voice = voice};
    PulseAvatarState state = {.position = {9, 0, 7}, .flags = PULSE_AVATAR_FLAGS_GROUNDED};
    PulseClient *client;
    OK(pulse_client_new(&options, &client));
    OK(pulse_client_sign_in_guest(client, "Cee", NULL));
    OK(pulse_client_join(client, realm, NULL));
    OK(pulse_client_set_state(client, &state));
    return client;
}

static void misuse_is_reported(void) {
    PulseClient *client = (PulseClient *)1;
    PulseClientOptions options = {0};
    FAILS(pulse_client_new(&options, &client), INVALID_ARGUMENT, "sizeof");
    CHECK(client == NULL);
    options = (PulseClientOptions){.size = sizeof options, .dclenv = "nowhere"};
    FAILS(pulse_client_new(&options, &client), INVALID_ARGUMENT, "dclenv");
    FAILS(pulse_client_new(NULL, NULL), NULL_POINTER, "client");
    OK(pulse_client_new(NULL, &client));

    FAILS(pulse_client_join(client, NULL, NULL), NULL_POINTER, "realm");
    FAILS(pulse_client_send_chat(client, "caf\xe9", NULL), INVALID_UTF8, "byte 3");
    FAILS(pulse_client_send_chat(client, "anyone?", NULL), NOT_CONNECTED, "");
    FAILS(pulse_client_switch(client, 99, true), INVALID_ARGUMENT, "99");
    FAILS(pulse_client_set_profile(client, "{"), INVALID_ARGUMENT, "JSON");
    FAILS(pulse_client_start_scene(client, "plaza", NULL, 0), INVALID_ARGUMENT, "parcel");
    FAILS(pulse_client_set_blocked(client, NULL, 2), NULL_POINTER, "addresses");
    FAILS(pulse_voice_set_muted(client, true), WRONG_STATE, "voice");
    PulseAvatarState lost = {.position = {strtof("nan", NULL), 0, 0}};
    FAILS(pulse_client_set_state(client, &lost), INVALID_ARGUMENT, "");

    size_t size;
    FAILS(pulse_client_snapshot(client, NULL, 0, &size), SHORT_BUFFER, "room for 0");
    char *json = malloc(size);
    OK(pulse_client_snapshot(client, json, size, NULL));
    CHECK(strlen(json) == size - 1 && strstr(json, "\"peers\":[]"));
    free(json);

    FAILS(lockstep_node_free((LockstepNode *)client), INVALID_HANDLE, "node");
    OK(pulse_client_free(client));
    FAILS(pulse_client_free(client), INVALID_HANDLE, "freed");
    FAILS(pulse_client_leave(client), INVALID_HANDLE, "freed");
    FAILS(pulse_client_leave(NULL), INVALID_HANDLE, "null");
    FAILS(pulse_client_leave((PulseClient *)&size), INVALID_HANDLE, "never");
}

static void a_link_is_read_and_its_server_awaits_approval(void) {
    const char *text = "decentraland://open?realm=plaza&position=-3,4&pulse-server=localhost:9";
    PulseLink link;
    char realm[6];
    OK(pulse_link_parse(text, &link, realm, sizeof realm, NULL));
    CHECK(!strcmp(link.realm, "plaza") && link.has_position);
    CHECK(link.position.x == -3 && link.position.z == 4);

    // It never signs in, so it calls nobody.
    PulseClient *client;
    bool is_on;
    OK(pulse_client_new(NULL, &client));
    OK(pulse_client_apply_link(client, text));
    CHECK(next(client, PULSE_EVENT_KIND_APPROVAL_NEEDED) && !strcmp(event.text, "localhost:9"));
    CHECK(pulse_client_is_on(client, PULSE_SWITCH_PULSE, &is_on) == PULSE_STATUS_OK && !is_on);
    OK(pulse_client_approve_endpoint(client, event.text));
    CHECK(pulse_client_is_on(client, PULSE_SWITCH_PULSE, &is_on) == PULSE_STATUS_OK && is_on);
    OK(pulse_client_free(client));
}

static PulseAddress see_the_friend_walk(PulseClient *client) {
    PulsePose pose = {0};
    size_t count = 0;
    UNTIL(count == 1 && pose.source == PULSE_SOURCE_PULSE && pose.state.position.x > 10) {
        OK(pulse_client_poses(client, &pose, 1, &count));
    }
    UNTIL(pose.state.position.x < 6 && pose.locomotion == PULSE_LOCOMOTION_WALK) {
        OK(pulse_client_poses(client, &pose, 1, &count));
    }
    CHECK(pose.state.position.y > 0.9f && pose.state.position.y < 1.1f);
    FAILS(pulse_client_poses(client, NULL, 0, &count), SHORT_BUFFER, "1 are needed");

    char name[6];
    UNTIL(pulse_client_peer_name(client, &pose.address, name, sizeof name, NULL) == PULSE_STATUS_OK);
    CHECK(!strcmp(name, "Rusty"));
    return pose.address;
}

static void chat(PulseClient *client, PulseAddress peer) {
    char id[PULSE_CHAT_ID_SIZE];
    OK(pulse_client_send_chat(client, "gr\xc3\xbc\xc3\x9f dich", id));
    UNTIL(next(client, PULSE_EVENT_KIND_CHAT));
    CHECK(!strcmp(event.text, "echo: gr\xc3\xbc\xc3\x9f dich") && event.text_length == 17);
    CHECK(!memcmp(&event.address, &peer, sizeof peer));
    UNTIL(next(client, PULSE_EVENT_KIND_CHAT_REACTION));
    CHECK(event.code == 7 && !strcmp(event.id, id));

    OK(pulse_client_play_emote(client, "wave", 0, 0));
    UNTIL(!strcmp(event.text, "Cee at 9 0 7 doing wave")) {
        OK(pulse_client_send_chat(client, "who am I?", NULL));
        UNTIL(next(client, PULSE_EVENT_KIND_CHAT));
    }
}

static void share_a_scene(PulseClient *client) {
    const PulseParcel parcel = {0, 0};
    OK(pulse_client_start_scene(client, "plaza", &parcel, 1));
    UNTIL(next(client, PULSE_EVENT_KIND_SCENE_ROOM_READY) && event.value);

    size_t needed, size;
    FAILS(pulse_client_poll_scene_batch(client, "plaza", NULL, 0, &needed), SHORT_BUFFER, "");
    uint8_t *batch = malloc(needed);
    OK(pulse_client_poll_scene_batch(client, "plaza", batch, needed, &size));
    CHECK(size == needed && size > 100);
    free(batch);

    const uint8_t payload[] = {0, 255, 0, 7};
    OK(pulse_client_send_scene_message(client, "plaza", PULSE_SCENE_MESSAGE_KIND_BINARY, payload,
                                       sizeof payload, NULL, 0));
    UNTIL(next(client, PULSE_EVENT_KIND_SCENE_MESSAGE));
    CHECK(event.code == PULSE_SCENE_MESSAGE_KIND_BINARY && !strcmp(event.id, "plaza"));
    CHECK(event.data_length == sizeof payload && !memcmp(event.data, payload, sizeof payload));
}

static void hear_the_hum(PulseClient *client, PulseAddress peer) {
    PulseVoiceOutput *output;
    FAILS(pulse_voice_output_new(client, &peer, 5, 1, &output), INVALID_ARGUMENT, "");
    OK(pulse_voice_output_new(client, &peer, 48000, 1, &output));
    float samples[480], power = 0;
    // A sine of amplitude 0.2 has a power of 0.02.
    UNTIL(power > 0.015f && power < 0.025f) {
        OK(pulse_voice_output_pull(output, samples, 480));
        power = 0;
        for (int at = 0; at < 480; at++) power += samples[at] * samples[at] / 480;
    }
    OK(pulse_voice_output_free(output));
}

#ifdef __SANITIZE_ADDRESS__
#include <dirent.h>

size_t __sanitizer_get_current_allocated_bytes(void);

static int entries(const char *path) {
    DIR *folder = opendir(path);
    int count = 0;
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

// Two in fifty are freed once they are connected, and the others on their way there.
static void come_and_go(const char *realm, int times) {
    for (int round = 0; round < times; round++) {
        PulseClient *client = guest(realm, round % 2);
        if (round % 50 < 2) UNTIL(next(client, PULSE_EVENT_KIND_PULSE_ESTABLISHED));
        OK(pulse_client_free(client));
    }
}

static void a_thousand_clients_leave_nothing(const char *realm, int threads, int files) {
    size_t bytes[2];
    for (int run = 0; run < 2; run++) {
        come_and_go(realm, run == 0 ? 2 : 1000);
        UNTIL(entries("/proc/self/task") == threads && entries("/proc/self/fd") == files);
        bytes[run] = __sanitizer_get_current_allocated_bytes();
    }
    printf("1,000 clients took the heap from %zu to %zu bytes\n", bytes[0], bytes[1]);
    // A few tables are made on first use. One pointer for every other client would be more.
    CHECK(bytes[1] < bytes[0] + 4000);
}
#endif

int main(int count, char **arguments) {
    CHECK(count == 2);
    OK(pulse_check_abi(PULSE_ABI_MAJOR, PULSE_ABI_MINOR));
#ifdef __SANITIZE_ADDRESS__
    int threads = entries("/proc/self/task"), files = entries("/proc/self/fd");
#endif
    misuse_is_reported();
    a_link_is_read_and_its_server_awaits_approval();

    PulseClient *client = guest(arguments[1], 1);
    PulseAddress peer = see_the_friend_walk(client);
    chat(client, peer);
    share_a_scene(client);
    hear_the_hum(client, peer);
    OK(pulse_client_set_blocked(client, &peer, 1));
    CHECK(next(client, PULSE_EVENT_KIND_PEER_LEFT));
    OK(pulse_client_free(client));

#ifdef __SANITIZE_ADDRESS__
    a_thousand_clients_leave_nothing(arguments[1], threads, files);
#endif
    CHECK(pulse_handle_count() == 0);
    free(parts);
    puts("client.c: ok");
    return 0;
}
