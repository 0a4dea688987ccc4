#[derive(clap::Args)]
pub struct Doctor {}
impl Doctor {
    pub fn run(self) -> anyhow::Result<()> {
        anyhow::bail!("not written yet")
    }
}
