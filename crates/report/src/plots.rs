//! The plots, as SVG. The page takes these as markup, so they hold no text of the trace's.

use std::error::Error;
use std::ops::Range;

use plotters::coord::Shift;
use plotters::prelude::*;
use wavetap_answers::words::duration;
use wavetap_counters::preset::Bound;

/// These stand for colours of the page's theme, which its style sheet puts in their place.
const INK: RGBColor = RGBColor(0, 0, 1);
const GRID: RGBColor = RGBColor(0, 0, 2);
pub const COMPUTE: RGBColor = RGBColor(0, 0, 3);
pub const COMMUNICATION: RGBColor = RGBColor(0, 0, 4);
const MEMORY: RGBColor = RGBColor(0, 0, 5);

const WIDE: u32 = 1200;

type Bar = (Range<f64>, u64);
type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

fn svg(size: (u32, u32), draw: impl FnOnce(&Area) -> Result<(), Box<dyn Error>>) -> String {
    let mut text = String::new();
    draw(&SVGBackend::with_string(&mut text, size).into_drawing_area())
        .expect("a string takes any drawing");
    text
}

fn font() -> TextStyle<'static> {
    ("sans-serif", 15).into_font().color(&INK)
}

/// A few bars are set in the middle of room for 16. Also gives the height of the highest.
fn extent(bars: &[Bar]) -> (Range<f64>, f64) {
    let (first, last) = (&bars[0].0, &bars[bars.len() - 1].0);
    let margin = (first.end - first.start) * 16usize.saturating_sub(bars.len()) as f64 / 2.0;
    let highest = bars.iter().map(|bar| bar.1).max().unwrap_or(1);
    (first.start - margin..last.end + margin, highest as f64)
}

/// None is lower than `least`, so that one outlier among millions can be seen.
fn columns(bars: &[Bar], least: f64) -> impl Iterator<Item = Rectangle<(f64, f64)>> {
    bars.iter().filter(|bar| bar.1 > 0).map(move |(edges, count)| {
        let corners = [(edges.start, 0.0), (edges.end, least.max(*count as f64))];
        let mut column = Rectangle::new(corners, COMPUTE.filled());
        column.set_margin(0, 0, 0, 1);
        column
    })
}

pub fn sparkline(bars: &[Bar]) -> String {
    let (across, highest) = extent(bars);
    svg((129, 20), |area| {
        let mut chart = ChartBuilder::on(area).build_cartesian_2d(across, 0.0..highest)?;
        chart.draw_series(columns(bars, highest / 10.0))?;
        Ok(())
    })
}

pub fn histogram(bars: &[Bar]) -> String {
    let (across, highest) = extent(bars);
    svg((560, 170), |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(8)
            .margin_right(30)
            .x_label_area_size(22)
            .y_label_area_size(56)
            .build_cartesian_2d(across, 0.0..highest)?;
        chart
            .configure_mesh()
            .disable_x_mesh()
            .max_light_lines(0)
            .bold_line_style(GRID)
            .axis_style(GRID)
            .label_style(font())
            .x_labels(7)
            .y_labels(highest.min(3.0) as usize + 1)
            .x_label_formatter(&|power| duration(power.exp2().round() as u64))
            .y_label_formatter(&|count| format!("{count:.0}"))
            .draw()?;
        chart.draw_series(columns(bars, highest / 60.0))?;
        Ok(())
    })
}

/// Also gives the left, top, right and bottom of the cells.
pub fn heat_map(
    percents: &[Vec<u8>],
    column_nanos: u64,
    colour: RGBColor,
    label: impl Fn(usize) -> Option<String>,
) -> (String, [i32; 4]) {
    let (rows, width, mut edges) = (percents.len(), column_nanos as f64, [0; 4]);
    let row_height = (480 / rows).clamp(1, 26);
    let text = svg((WIDE, (rows * row_height) as u32 + 41), |area| {
        // A row is centred on its number, and the first is on top.
        let down = rows as f64 - 0.5..-0.5;
        let mut chart = ChartBuilder::on(area)
            .margin(8)
            .margin_right(30)
            .x_label_area_size(24)
            .y_label_area_size(72)
            .build_cartesian_2d(0.0..width * percents[0].len() as f64, down)?;
        let whole = |row: &f64| label(*row as usize).filter(|_| row.fract() == 0.0);
        chart
            .configure_mesh()
            .disable_mesh()
            .axis_style(GRID)
            .label_style(font())
            .y_labels(rows.min(18))
            .x_label_formatter(&|nanos| duration(*nanos as u64))
            .y_label_formatter(&|row| whole(row).unwrap_or_default())
            .draw()?;
        for (row, cells) in percents.iter().enumerate() {
            let filled = cells.iter().enumerate().filter(|&(_, &percent)| percent > 0);
            chart.draw_series(filled.map(|(column, &percent)| {
                let (x, y) = (column as f64 * width, row as f64);
                // The least work is to be told from none.
                let shade = colour.mix(0.1 + 0.009 * f64::from(percent)).filled();
                let mut cell = Rectangle::new([(x, y - 0.5), (x + width, y + 0.5)], shade);
                cell.set_margin(0, u32::from(row_height > 6), 0, 0);
                cell
            }))?;
        }
        let (x, y) = chart.plotting_area().get_pixel_range();
        edges = [x.start, y.start, x.end, y.end];
        Ok(())
    });
    (text, edges)
}

/// A kernel on the roofline.
pub struct Point {
    /// This and the next are percentages of their peaks.
    pub compute: f64,
    pub memory: f64,
    /// Its time, as a share of the longest's.
    pub weight: f64,
    pub bound: Option<Bound>,
}

/// It has one circle for each point, in their order.
pub fn roofline(points: &[Point]) -> String {
    // What lies beyond the plot is drawn at its edge.
    const LEAST: f64 = 0.001;
    const MOST: f64 = 1000.0;
    svg((WIDE, 440), |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(16)
            .margin_right(30)
            .x_label_area_size(46)
            .y_label_area_size(70)
            .build_cartesian_2d((LEAST..MOST).log_scale(), (LEAST * 100.0..200.0).log_scale())?;
        let plain = |number: &f64| ((number * 1000.0).round() / 1000.0).to_string();
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(GRID)
            .axis_style(GRID)
            .label_style(font())
            .x_label_formatter(&plain)
            .y_label_formatter(&|percent| plain(percent) + "%")
            .x_desc("Arithmetic for each byte, against the GPU's balance")
            .y_desc("Arithmetic, of its peak")
            .draw()?;
        let roof = [(LEAST, LEAST * 100.0), (1.0, 100.0), (MOST, 100.0)];
        chart.draw_series([PathElement::new(roof, INK.stroke_width(2))])?;
        let roofs = [("Memory's peak", (0.02, 9.0)), ("Arithmetic's peak", (20.0, 150.0))];
        chart.draw_series(roofs.map(|(text, at)| Text::new(text, at, font())))?;
        chart.draw_series(points.iter().map(|point| {
            let intensity = (point.compute / point.memory.max(1e-9)).clamp(LEAST, MOST);
            let colour = match point.bound {
                Some(Bound::Compute) => COMPUTE,
                Some(Bound::Memory) => MEMORY,
                _ => COMMUNICATION,
            };
            let at = (intensity, point.compute.clamp(LEAST * 100.0, 200.0));
            Circle::new(at, 5.0 + 9.0 * point.weight.sqrt(), colour.mix(0.75).filled())
        }))?;
        Ok(())
    })
}
