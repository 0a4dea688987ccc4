#[derive(clap::Args)]
pub struct Install {}
impl Install {
    pub fn run(self) -> anyhow::Result<()> {
        anyhow::bail!("not written yet")
    }
}
