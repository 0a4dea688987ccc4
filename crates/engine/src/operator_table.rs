//! The table of operators that Parquet and queries have: one row for each process, operator, set of
//! shapes, module and phase.

use anyhow::Result;
use rusqlite::{Connection, params};
use wavetap_answers::{Grouping, OperatorTime, Profile, Request};
use wavetap_formats::parquet::OperatorRow;
use wavetap_model::{Name, Naming, Process, Source};

use crate::job::Job;
use crate::workers::Stage;
use crate::workers::task::{Action, Answer};

pub fn rows(
    source: &dyn Source,
    process: &Process,
    naming: Naming,
) -> wavetap_model::Result<Vec<OperatorRow>> {
    let request = Request { naming, operators: Some(Grouping::ALL), ..Request::default() };
    Ok(Profile::of(source, process, request)?.operators.into_iter().map(row).collect())
}

fn row(it: OperatorTime) -> OperatorRow {
    let OperatorTime { count, gpu_ns, flops, bytes, roofline_share, .. } = it;
    OperatorRow {
        name: it.name.into(),
        shapes: it.shapes.map(|shapes| shapes.0.into()),
        types: it.types.map(|types| serde_json::Value::from(types).to_string().into()),
        model: it.model.map(Name::from),
        module: it.module.map(Name::from),
        phase: it.phase.map(|phase| phase.name().into()),
        category: it.category.map(|category| category.name().into()),
        count,
        gpu_ns,
        flops,
        bytes,
        roofline_share,
    }
}

impl Job {
    /// Of the time window as it is now, with each row's pid.
    pub(crate) fn operator_rows(&mut self) -> Result<Vec<(u32, OperatorRow)>> {
        let pids = Vec::from_iter(self.catalog().processes.iter().map(|it| it.pid));
        let action = Action::Analyse { stacks: false, operators: Some(Grouping::ALL) };
        let mut all = Vec::new();
        self.each(Stage::Analysing, self.processes(), Naming::default(), action, |id, answer| {
            if let Answer::Profile(profile) = answer {
                all.extend(profile.operators.into_iter().map(|it| (pids[id.0 as usize], row(it))));
            }
        })?;
        Ok(all)
    }
}

/// It is in a database of its own, so that a script may make another table of that name.
pub fn show_in(db: &Connection, rows: Vec<(u32, OperatorRow)>) -> Result<()> {
    db.execute_batch(
        "ATTACH ':memory:' AS derived;
         CREATE TABLE derived.operators (pid, name, shapes, types, model, module, phase, category, count,
                                         gpu_ns, flops, bytes, roofline_share)",
    )?;
    let mut insert =
        db.prepare("INSERT INTO derived.operators VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?)")?;
    for (pid, it) in rows {
        let texts = [&it.shapes, &it.types, &it.model, &it.module, &it.phase, &it.category];
        let [shapes, types, model, module, phase, category] = texts.map(|text| text.as_deref());
        let [count, gpu_ns] = [it.count, it.gpu_ns].map(|number| number as i64);
        let OperatorRow { flops, bytes, roofline_share: share, .. } = it;
        insert.execute(params![
            pid, &*it.name, shapes, types, model, module, phase, category, count, gpu_ns, flops,
            bytes, share
        ])?;
    }
    Ok(())
}
