//! Interoperability check.

pub(super) fn check() -> anyhow::Result<()> {
    anyhow::bail!("not built yet")
}
