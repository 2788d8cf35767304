#nullable enable

namespace Pulse
{
    public sealed unsafe partial class GameClient
    {
        /// <summary>Sends a line to the players nearby, and returns the id by which reactions name it.</summary>
        public string SendChat(string line)
        {
            using var lineText = new Utf8(line);
            byte* id = stackalloc byte[(int)Native.PULSE_CHAT_ID_SIZE];
            Check(Native.pulse_client_send_chat(Raw, lineText, id));
            return new string((sbyte*)id);
        }

        /// <summary>Shows an emoji above our avatar.</summary>
        public void SendReaction(int emoji, int count = 1) => Check(Native.pulse_client_send_reaction(Raw, emoji, count));

        /// <summary>Puts an emoji on the line with this id.</summary>
        public void SendChatReaction(int emoji, string id)
        {
            using var idText = new Utf8(id);
            Check(Native.pulse_client_send_chat_reaction(Raw, emoji, idText));
        }

        /// <summary>Joins or leaves the room of private and community chat. It is off by default.</summary>
        public void SetPrivateChat(bool enabled) => Check(Native.pulse_client_set_private_chat(Raw, enabled));

        /// <summary>Whether a player wants private messages from friends only, or null if they are not online.</summary>
        public bool? AcceptsOnlyFriends(Address address)
        {
            bool result;
            return Check(Native.pulse_client_chat_privacy(Raw, (PulseAddress*)&address, &result)) ? result : null;
        }

        /// <summary>Sends a line to one player, and returns its id.</summary>
        public string SendChannelChat(Address player, string line)
        {
            using var lineText = new Utf8(line);
            byte* id = stackalloc byte[(int)Native.PULSE_CHAT_ID_SIZE];
            Check(Native.pulse_client_send_channel_chat(Raw, (PulseAddress*)&player, null, lineText, id));
            return new string((sbyte*)id);
        }

        /// <summary>Sends a line to a community, and returns its id.</summary>
        public string SendChannelChat(string community, string line)
        {
            using var communityText = new Utf8(community);
            using var lineText = new Utf8(line);
            byte* id = stackalloc byte[(int)Native.PULSE_CHAT_ID_SIZE];
            Check(Native.pulse_client_send_channel_chat(Raw, null, communityText, lineText, id));
            return new string((sbyte*)id);
        }

        /// <summary>Puts an emoji on a line of the chat with one player.</summary>
        public void SendChannelReaction(Address player, int emoji, string id)
        {
            using var idText = new Utf8(id);
            Check(Native.pulse_client_send_channel_reaction(Raw, (PulseAddress*)&player, null, emoji, idText));
        }

        /// <summary>Puts an emoji on a line of a community's chat.</summary>
        public void SendChannelReaction(string community, int emoji, string id)
        {
            using var communityText = new Utf8(community);
            using var idText = new Utf8(id);
            Check(Native.pulse_client_send_channel_reaction(Raw, null, communityText, emoji, idText));
        }
    }
}
