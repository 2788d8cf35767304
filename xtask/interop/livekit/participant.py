"""LiveKit's own client as a player: `participant.py URL TOKEN`.

It speaks JSON Lines. A line in is `{"reliable": bool, "packet": {...}}`, an rfc4 packet to
publish, with a `topic` and a list `to` if it needs them. A line out is `{"joined": [identities]}`
or `{"from", "reliable", "topic", "packet"}`.
It leaves when its input ends.
"""

import asyncio
import json
import sys

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from livekit import rtc

# The few fields in use, numbered as Decentraland publishes them rather than read from our schema.
RFC4 = {
    "Chat": [("message", 1, "string"), ("timestamp", 2, "double"), ("forwarded_from", 3, "string")],
    "Movement": [
        ("timestamp", 1, "float"),
        ("position_x", 2, "float"),
        ("position_y", 3, "float"),
        ("position_z", 4, "float"),
        ("is_grounded", 10, "bool"),
    ],
    "Packet": [("chat", 5, "Chat"), ("movement", 8, "Movement"), ("protocol_version", 11, "uint32")],
}


def packet_class():
    file = descriptor_pb2.FileDescriptorProto(name="rfc4.proto", syntax="proto3")
    for message_name, fields in RFC4.items():
        message = file.message_type.add(name=message_name)
        for name, number, kind in fields:
            if kind in RFC4:
                message.field.add(name=name, number=number, type="TYPE_MESSAGE", type_name=f".{kind}")
            else:
                message.field.add(name=name, number=number, type=f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Packet"))


def say(line):
    print(json.dumps(line), flush=True)


async def main(url, token):
    packet = packet_class()
    room = rtc.Room()

    @room.on("data_received")
    def report(data):
        decoded = packet.FromString(data.data)
        say({
            "from": data.participant and data.participant.identity,
            "reliable": data.kind == rtc.DataPacketKind.KIND_RELIABLE,
            "topic": data.topic,
            "packet": json_format.MessageToDict(decoded, preserving_proto_field_name=True),
        })

    await room.connect(url, token)
    say({"joined": sorted(room.remote_participants)})
    while line := await asyncio.to_thread(sys.stdin.readline):
        order = json.loads(line)
        payload = json_format.ParseDict(order["packet"], packet()).SerializeToString()
        await room.local_participant.publish_data(
            payload,
            reliable=order["reliable"],
            topic=order.get("topic", ""),
            destination_identities=order.get("to", []),
        )
    await room.disconnect()


asyncio.run(main(*sys.argv[1:]))
