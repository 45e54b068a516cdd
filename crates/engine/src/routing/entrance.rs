//! Where records of an earlier run take up their way. They know stages by name, as the config may have changed.

use skidway_buffer::Trail;
use skidway_plugin::{Ack, ROOT_LABEL};
use skidway_record::{Batch, Tag};

use super::plan::Exit;
use super::trip::Trip;
use super::{Exits, NO_INPUT, Router};

#[derive(Clone, Copy)]
pub(crate) enum Entrance<'a> {
    /// Past the filters, to the outputs that take the tag.
    ByTag,
    /// Into the queue of the output with this name.
    Output(&'a str),
    /// At the stage with this name in the log, which gets the records again.
    Stage(&'a str, &'a Trail),
}

/// An entrance in this pipeline.
pub(super) enum Point {
    Source,
    Stage { stage: usize, retagged_by: Option<usize> },
    Exits(Vec<Exit>),
    Queue(usize),
}

impl Router {
    /// An error says why the records have no way on, and fails their token.
    pub fn resume(
        &mut self,
        entrance: Entrance<'_>,
        mut batch: Batch,
        ack: Ack,
        exits: &mut dyn Exits,
    ) -> Result<(), String> {
        batch.source = NO_INPUT;
        let point = match entrance {
            Entrance::ByTag => self.outputs_of(&batch.tag)?,
            Entrance::Output(name) => {
                let output = self.outputs.iter().position(|lane| lane.name == name);
                Point::Queue(output.ok_or_else(|| format!("no output is named {name}"))?)
            }
            Entrance::Stage(name, trail) => {
                let input = self.inputs.iter().position(|lane| lane.log.name() == trail.input);
                batch.source = input.map_or(NO_INPUT, |input| input as u32);
                self.find_stage(name, trail)?
            }
        };
        if batch.records.is_empty() {
            ack.settle();
        } else {
            Trip::new(self, &batch, exits).start_at_point(point, batch, ack);
        }
        Ok(())
    }

    fn outputs_of(&mut self, tag: &Tag) -> Result<Point, String> {
        let root = self.labels.iter_mut().find(|rules| &*rules.label == ROOT_LABEL);
        let exits = root.map_or_else(Vec::new, |rules| {
            let plan = rules.plan(tag);
            rules.exits(&plan)
        });
        if exits.is_empty() { Err(format!("no output takes the tag {tag}")) } else { Ok(Point::Exits(exits)) }
    }

    fn find_stage(&self, name: &str, trail: &Trail) -> Result<Point, String> {
        let stages = |name| (0..self.stages.len()).filter(move |&at| self.stages[at].processor.log.name() == name);
        let retagged_by = stages(trail.retagged_by.as_str()).next();
        // The backlog of an output that had left the config is filed under its name alone.
        let outputs = self.outputs.iter().enumerate();
        let outputs =
            outputs.filter(|(_, lane)| lane.log.name() == name || name.strip_prefix("output:") == Some(&lane.name));
        let mut points = stages(name)
            .map(|stage| Point::Stage { stage, retagged_by })
            .chain(self.inputs.iter().filter(|lane| lane.log.name() == name).map(|_| Point::Source))
            .chain(outputs.map(|(output, _)| Point::Queue(output)));
        match (points.next(), points.next()) {
            (Some(point), None) => Ok(point),
            (None, _) => Err(format!("the config has no stage {name}")),
            (Some(_), Some(_)) => Err(format!("the config has several stages named {name}")),
        }
    }
}
