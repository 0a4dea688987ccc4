use wavetap_model::{Result, Source};
pub(crate) fn open(path: &std::path::Path) -> Result<Box<dyn Source>> {
    Err(wavetap_model::Error::new(path, "this format is not read yet"))
}
