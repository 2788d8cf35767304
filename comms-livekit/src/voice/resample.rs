//! Between a device's sample rate and that of Opus.

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{
    Async, FixedAsync, Resampler as _, SincInterpolationParameters, SincInterpolationType,
    WindowFunction,
};

/// The filter's length at the lower rate. It delays by half of that: 0.7 ms at 44.1 kHz.
const TAPS: usize = 64;

/// Makes mono audio in chunks of one size. It allocates only when it is made.
pub(super) struct Resampler {
    /// `None` if the rates are equal.
    filter: Option<Async<f32>>,
    input: Vec<f32>,
    output: Vec<f32>,
}

impl Resampler {
    /// The rates have been checked by [`Format`](super::Format).
    pub(super) fn new(from: u32, to: u32, chunk: usize) -> Self {
        let filter = (from != to).then(|| {
            let taps = TAPS * from.max(to) as usize / to as usize;
            let shape = SincInterpolationParameters::new(taps, WindowFunction::Blackman2)
                .interpolation(SincInterpolationType::Linear);
            let ratio = f64::from(to) / f64::from(from);
            Async::new_sinc(ratio, 1.0, &shape, chunk, 1, FixedAsync::Output)
                .expect("the ratio and the chunk are positive")
        });
        let input = vec![0.0; filter.as_ref().map_or(0, |filter| filter.input_frames_max())];
        Self { filter, input, output: vec![0.0; chunk] }
    }

    /// How many samples the next chunk is made from.
    pub(super) fn needed(&self) -> usize {
        self.filter.as_ref().map_or(self.output.len(), |filter| filter.input_frames_next())
    }

    /// Makes a chunk from the samples that `source` fills in.
    pub(super) fn advance(&mut self, source: impl FnOnce(&mut [f32])) {
        let (needed, chunk) = (self.needed(), self.output.len());
        let Some(filter) = &mut self.filter else { return source(&mut self.output) };
        source(&mut self.input[..needed]);
        let input = InterleavedSlice::new(&self.input, 1, needed).expect("sized for the most");
        let mut output = InterleavedSlice::new_mut(&mut self.output, 1, chunk).expect("one chunk");
        filter.process_into_buffer(&input, &mut output, None).expect("the sizes are its own");
    }

    /// The latest chunk.
    pub(super) fn chunk(&self) -> &[f32] {
        &self.output
    }
}
