use wavetap_model::{Process, Result, Source};
pub(crate) fn write(
    _: &dyn Source,
    _: &[&Process],
    prefix: &crate::output::Prefix,
    _: &crate::Options,
) -> Result<Vec<std::path::PathBuf>> {
    Err(wavetap_model::Error::new(&prefix.0, "this format is not written yet"))
}
