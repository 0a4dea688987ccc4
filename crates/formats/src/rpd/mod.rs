use wavetap_model::{Result, Source};
pub(crate) fn open(file: crate::input::Sqlite) -> Result<Box<dyn Source>> {
    Err(wavetap_model::Error::new(file.path(), "this format is not read yet"))
}
