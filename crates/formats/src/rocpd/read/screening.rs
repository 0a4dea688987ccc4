//! Tells from the times alone whether a database's processes need their records checked.

use wavetap_analysis::{Screen, Screened};
use wavetap_model::{Kind, Process, Result, Span};

use crate::input::tables::Scope;

/// What the work in one set of tables looks like.
pub struct Screening {
    work: Option<Screened>,
    last_dispatch: Option<u64>,
}

impl Screening {
    pub fn of(scope: Scope) -> Result<Screening> {
        let mut screen = Screen::default();
        let mut last_dispatch = None;
        let sql = "SELECT agent_id, stream_id, start, end, dispatch_id FROM kernel_dispatch
            UNION ALL SELECT 0, stream_id, start, end, NULL FROM memory_copy";
        scope.each(sql, |mut row| {
            let [agent, stream, start, end, dispatch] = row.numbers();
            last_dispatch = last_dispatch.max(dispatch);
            let lane = agent.unwrap_or(0) << 32 ^ stream.unwrap_or(0);
            start.zip(end).map_or(Ok(()), |(start, end)| screen.add(lane, Span::new(start, end)))
        })?;
        Ok(Screening { work: screen.finish()?, last_dispatch })
    }

    /// Dispatches are numbered from 1, so a number beyond their count shows that some are missing.
    pub fn suspects(&self, process: &Process) -> bool {
        self.last_dispatch > Some(process.kept(Kind::Kernel))
            || !self.work.is_some_and(|work| work.fits(process.span))
    }
}
