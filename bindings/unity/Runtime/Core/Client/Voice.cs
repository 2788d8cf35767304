#nullable enable
using System;

namespace Pulse
{
    public sealed unsafe partial class GameClient
    {
        /// <summary>Mutes or unmutes our own microphone.</summary>
        public void SetMicrophoneMuted(bool isMuted) => Check(Native.pulse_voice_set_muted(Raw, isMuted));

        /// <summary>Sets how far voices carry. The default is 16 m, and infinity hears everyone.</summary>
        public void SetVoiceRange(float metres) => Check(Native.pulse_voice_set_range(Raw, metres));

        /// <summary>Sets a player's volume, from 0 to 4.</summary>
        public void SetVolume(Address address, float volume) =>
            Check(Native.pulse_voice_set_volume(Raw, (PulseAddress*)&address, volume));

        /// <summary>Whether a player is speaking.</summary>
        public bool IsSpeaking(Address address)
        {
            bool result;
            Check(Native.pulse_voice_is_speaking(Raw, (PulseAddress*)&address, &result));
            return result;
        }

        /// <summary>Whether our own voice is being sent.</summary>
        public bool IsTransmitting()
        {
            bool result;
            Check(Native.pulse_voice_is_speaking(Raw, null, &result));
            return result;
        }
    }

    /// <summary>Takes our own voice. We are published for as long as it exists.</summary>
    public sealed unsafe class VoiceInput : NativeObject
    {
        /// <summary>An input for samples of this rate and number of channels.</summary>
        public VoiceInput(GameClient client, int sampleRate, int channels)
        {
            PulseMicrophone* microphone;
            client.Check(Native.pulse_voice_microphone_new(client.Raw, (uint)sampleRate, checked((ushort)channels), &microphone));
            SetHandle((IntPtr)microphone);
        }

        /// <summary>Takes interleaved samples from -1 to 1, and returns how many there was room for.</summary>
        public int Push(ReadOnlySpan<float> samples)
        {
            nuint taken;
            fixed (float* start = samples)
            {
                Check(Native.pulse_voice_microphone_push((PulseMicrophone*)Id, start, (nuint)samples.Length, &taken));
            }
            return (int)taken;
        }

        private protected override PulseStatus Free(void* id) => Native.pulse_voice_microphone_free((PulseMicrophone*)id);
    }

    /// <summary>Gives the voices of others.</summary>
    public sealed unsafe class VoiceOutput : NativeObject
    {
        /// <summary>An output with one speaker, for spatial audio, or else with all players, faded by distance.</summary>
        public VoiceOutput(GameClient client, int sampleRate, int channels, Address? speaker = null)
        {
            Address address = speaker.GetValueOrDefault();
            PulseVoiceOutput* output;
            client.Check(Native.pulse_voice_output_new(
                client.Raw, speaker.HasValue ? (PulseAddress*)&address : null, (uint)sampleRate, checked((ushort)channels), &output));
            SetHandle((IntPtr)output);
        }

        /// <summary>Fills interleaved samples, on the audio thread. They are silent once this is disposed of, which may happen meanwhile.</summary>
        public void Pull(Span<float> samples)
        {
            fixed (float* start = samples)
            {
                PulseStatus status = Native.pulse_voice_output_pull((PulseVoiceOutput*)handle, start, (nuint)samples.Length);
                Check(status == PulseStatus.InvalidHandle ? PulseStatus.Ok : status);
            }
        }

        private protected override PulseStatus Free(void* id) => Native.pulse_voice_output_free((PulseVoiceOutput*)id);
    }
}
