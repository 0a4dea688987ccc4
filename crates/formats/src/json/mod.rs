use wavetap_model::{Process, Result, Source};
pub(crate) fn open(path: &std::path::Path) -> Result<Box<dyn Source>> {
    Err(wavetap_model::Error::new(path, "this format is not read yet"))
}
pub(crate) fn write(
    _: &dyn Source,
    _: &Process,
    prefix: &crate::output::Prefix,
    _: &crate::Options,
) -> Result<std::path::PathBuf> {
    Err(wavetap_model::Error::new(&prefix.0, "this format is not written yet"))
}
