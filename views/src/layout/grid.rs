//! A tensor of any rank, laid flat in rows and columns.

/// A vector is folded into rows of this length.
const FOLD: u32 = 64;

/// An element is known by its row-major index, which is the same in the tensor and in the grid.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid {
    pub shape: Vec<u32>,
    pub rows: u32,
    pub columns: u32,
}

impl Grid {
    pub fn new(shape: &[u32]) -> Self {
        let elements: u32 = shape.iter().product();
        let columns = match *shape {
            [.., _, columns] => columns,
            _ => elements.min(FOLD),
        };
        Self {
            shape: shape.to_vec(),
            rows: elements / columns,
            columns,
        }
    }

    pub fn coordinates(&self, element: u32) -> Vec<u32> {
        let mut stride = self.rows * self.columns;
        let along = |&size: &u32| {
            stride /= size;
            element / stride % size
        };
        self.shape.iter().map(along).collect()
    }

    /// The element nearest to `coordinates`, which may be those of another tensor. The last axes are matched, as in a
    /// broadcast: in a 4×8 tensor, `[9, 2, 30]` comes to `[2, 7]`, and `[5]` to `[0, 5]`.
    pub fn nearest(&self, coordinates: &[u32]) -> u32 {
        let mut element = 0;
        let mut stride = 1;
        for (&size, &coordinate) in self.shape.iter().rev().zip(coordinates.iter().rev()) {
            element += coordinate.min(size - 1) * stride;
            stride *= size;
        }
        element
    }

    pub fn axis_name(&self, axis: usize) -> String {
        match (self.shape.len(), self.shape.len() - axis) {
            (1, _) => "Index".to_owned(),
            (_, 1) => "Column".to_owned(),
            (_, 2) => "Row".to_owned(),
            _ => format!("Axis {axis}"),
        }
    }

    /// `[3, 5]`.
    pub fn element_name(&self, element: u32) -> String {
        format!("[{}]", listed(&self.coordinates(element)))
    }

    /// The coordinates that a row's elements share or, in a folded vector, the index that the row starts at.
    pub fn row_name(&self, row: u32) -> String {
        match &self.coordinates(row * self.columns)[..] {
            [index] => index.to_string(),
            [shared @ .., _] => listed(shared),
            [] => String::new(),
        }
    }

    /// How the tensor was laid flat, unless it is a matrix or fits in a row.
    pub fn folding(&self) -> Option<String> {
        match self.shape.len() {
            1 if self.rows > 1 => Some(format!("The vector is folded into rows of {FOLD}.")),
            3.. => Some("Its matrices are drawn one below another.".to_owned()),
            _ => None,
        }
    }
}

pub(super) fn listed(numbers: &[u32]) -> String {
    numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(", ")
}
