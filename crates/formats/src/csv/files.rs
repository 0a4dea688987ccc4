//! The files of a set: their names and their headers.

use wavetap_analysis::{Domain, Domains};
use wavetap_model::{Result, SamplingMethod};

use super::agents;
use super::table::{Table, Tables};
use crate::output::Staged;
use crate::output::text::title_case;
use crate::rocm::names;

/// The domains that have files of their own in a converted set.
const NOT_REGIONS: Domains = enumset::enum_set!(
    Domain::Kernel
        | Domain::Transfer
        | Domain::Allocation
        | Domain::Scratch
        | Domain::GraphLaunch
        | Domain::Barrier
        | Domain::Paging
);

/// Whose layout a set has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// As rocprofv3 writes it.
    Direct,
    /// As `rocpd convert` does.
    Converted,
}

/// One of the files of a set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum File {
    Agents,
    Trace(Domain),
    /// The calls and markers of every domain.
    Regions,
    Counters,
    Readings,
    Samples(SamplingMethod),
    GraphSteps,
}

impl File {
    /// What can follow the prefix of a set, and its underscore.
    pub fn suffixes(style: Style) -> impl Iterator<Item = String> {
        let samples = [SamplingMethod::HostTrap, SamplingMethod::Stochastic].map(File::Samples);
        let rest = [File::Agents, File::Counters, File::Readings, File::GraphSteps];
        let (domains, regions) = match style {
            Style::Direct => (Domains::all(), None),
            Style::Converted => (NOT_REGIONS, Some(File::Regions)),
        };
        let all = domains.iter().map(File::Trace).chain(regions).chain(samples).chain(rest);
        all.map(move |file| file.suffix(style))
    }

    fn suffix(self, style: Style) -> String {
        let stem = match self {
            File::Agents => "agent_info",
            File::Trace(domain) => &format!("{}_trace", names::file_stem(domain)),
            File::Regions => "regions_trace",
            File::Counters if style == Style::Direct => "counter_collection",
            File::Counters => "counter_collection_trace",
            File::Readings => "spm_counter_collection_trace",
            File::Samples(SamplingMethod::HostTrap) => "pc_sampling_host_trap",
            File::Samples(SamplingMethod::Stochastic) => "pc_sampling_stochastic",
            File::GraphSteps => "graph_steps",
        };
        format!("{stem}.csv")
    }

    fn header(self, style: Style) -> Vec<String> {
        let columns = self.columns(style);
        let titles = columns.split_whitespace();
        match style {
            Style::Direct => titles
                .filter(|title| !title.starts_with('+'))
                .map(|title| title.trim_start_matches('-').into())
                .collect(),
            Style::Converted => (["Guid"].into_iter().chain(titles))
                .filter(|title| !title.starts_with('-'))
                .map(|title| title_case(title.trim_start_matches('+')))
                .collect(),
        }
    }

    /// Only converted files have a column with `+`, and only direct ones a column with `-`.
    fn columns(self, style: Style) -> String {
        const COUNTER: &str = "Correlation_Id Dispatch_Id Agent_Id Queue_Id Process_Id Thread_Id
            Grid_Size Kernel_Id Kernel_Name Workgroup_Size LDS_Block_Size Scratch_Size
            VGPR_Count Accum_VGPR_Count SGPR_Count Counter_Name Counter_Value";
        const SAMPLE: &str =
            "Sample_Timestamp Exec_Mask Dispatch_Id Instruction Instruction_Comment Correlation_Id";
        String::from(match self {
            File::Agents => return agents::header(style).join(" "),
            File::Trace(Domain::Kernel) => {
                "Kind Agent_Id Queue_Id Stream_Id +Graph_Exec_Id +Graph_Node_Id Thread_Id
                Dispatch_Id Kernel_Id Kernel_Name Correlation_Id Start_Timestamp End_Timestamp
                +Duration LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count
                Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z
                Grid_Size_X Grid_Size_Y Grid_Size_Z"
            }
            File::Trace(Domain::Transfer) => {
                "Kind Direction Stream_Id +Graph_Exec_Id +Graph_Node_Id Source_Agent_Id
                Destination_Agent_Id Correlation_Id Start_Timestamp End_Timestamp"
            }
            File::Trace(Domain::Allocation) => {
                "Kind Operation Agent_Id Allocation_Size Address
                Correlation_Id Start_Timestamp End_Timestamp"
            }
            File::Trace(Domain::Scratch) => {
                "Kind Operation Agent_Id Queue_Id Thread_Id Alloc_Flags
                Start_Timestamp End_Timestamp -Allocation_Size"
            }
            File::Trace(Domain::GraphLaunch) => {
                "Kind Agent_Id Queue_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp
                Duration Graph_Exec_Id Kernel_Dispatch_Count"
            }
            File::Trace(Domain::Barrier) => {
                "Kind Operation Agent_Id Queue_Id Stream_Id Thread_Id Event_Handle Source_Queue_Id
                Correlation_Id Start_Timestamp End_Timestamp Duration"
            }
            File::Trace(Domain::Paging) => {
                "Kind Cause Agent_Id Source_Agent_Id Thread_Id Address Size
                Start_Timestamp End_Timestamp"
            }
            File::Trace(_) | File::Regions => {
                "Domain Function Process_Id Thread_Id Correlation_Id Start_Timestamp End_Timestamp"
            }
            File::Counters => return format!("{COUNTER} Start_Timestamp End_Timestamp"),
            File::Readings => return format!("{COUNTER} Timestamp"),
            File::Samples(SamplingMethod::HostTrap) => SAMPLE,
            File::Samples(SamplingMethod::Stochastic) => {
                let more = "Wave_Issued_Instruction Instruction_Type Stall_Reason Wave_Count";
                return format!("{SAMPLE} {more}");
            }
            File::GraphSteps => {
                "Step Graph_Id Graph_Exec_Id Stream_Id Graph_Node_Id Original_Node_Id
                Thread_Id Correlation_Id Timestamp"
            }
        })
    }
}

/// The files of a set, each made when its first row comes.
pub struct Files<'a> {
    tables: Tables<'a>,
    style: Style,
    open: Vec<(File, Table)>,
}

impl<'a> Files<'a> {
    pub fn new(tables: Tables<'a>, style: Style) -> Files<'a> {
        Files { tables, style, open: Vec::new() }
    }

    /// The number by which [`Files::table`] knows `file`.
    #[inline]
    pub fn open(&mut self, file: File) -> Result<usize> {
        if let Some(number) = self.open.iter().position(|(open, _)| *open == file) {
            return Ok(number);
        }
        let table = self.tables.create(&file.suffix(self.style), &file.header(self.style))?;
        self.open.push((file, table));
        Ok(self.open.len() - 1)
    }

    pub fn table(&mut self, number: usize) -> &mut Table {
        &mut self.open[number].1
    }

    pub fn finish(self) -> Result<Vec<Staged>> {
        self.open.into_iter().map(|(_, table)| table.finish()).collect()
    }
}
