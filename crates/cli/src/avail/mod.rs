#[derive(clap::Args)]
pub struct Avail {}
impl Avail {
    pub fn run(self) -> anyhow::Result<()> {
        anyhow::bail!("not written yet")
    }
}
