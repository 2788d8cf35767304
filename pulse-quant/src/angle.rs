/// The same heading in `0..360`. Non-finite angles give 0.
///
/// Wrap before encoding: the quantizers clamp, so every negative angle would face north.
#[inline]
pub fn wrap_degrees(degrees: f32) -> f32 {
    if (0.0..360.0).contains(&degrees) {
        return degrees;
    }
    let rest = degrees % 360.0;
    let wrapped = if rest < 0.0 { rest + 360.0 } else { rest };
    // A tiny negative angle rounds up to exactly 360.
    if wrapped < 360.0 { wrapped } else { 0.0 }
}

/// The same heading in `-180..=180`, never -180 itself. Non-finite angles give 0.
///
/// Applied to a difference of headings, this is the shortest turn between them.
#[inline]
pub fn signed_degrees(degrees: f32) -> f32 {
    let wrapped = wrap_degrees(degrees);
    if wrapped > 180.0 { wrapped - 360.0 } else { wrapped }
}
