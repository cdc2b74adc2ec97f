package cpu

// Attention is two products over panels of halves, with these loops between them. A row is a query.
var (
	// Top finds the highest score of a segment.
	Top = Loop{Inputs: []Input("v"), Reduction: Reduction{Function: "max"}}

	// Weigh takes scores and their top to weights and their total.
	Weigh = Loop{
		Inputs: []Input("vs"), Calls: []Call{{"sub", []int{0, 1}}, {"exp", []int{2}}},
		Stores: []int{3}, Reduction: Reduction{Function: "add", Value: 3},
	}

	// Rescale takes the top so far and a segment's to the new top, and the factor for each side's sums.
	Rescale = Loop{
		Inputs: []Input("vv"),
		Calls:  []Call{{"max", []int{0, 1}}, {"sub", []int{0, 2}}, {"exp", []int{3}}, {"sub", []int{1, 2}}, {"exp", []int{5}}},
		Stores: []int{2, 4, 6},
	}

	// Merge adds the sums so far and a segment's, each times its factor.
	Merge = Loop{
		Inputs: []Input("vsvs"), Calls: []Call{{"mul", []int{0, 1}}, {"mul", []int{2, 3}}, {"add", []int{4, 5}}},
		Stores: []int{6},
	}

	// Finish divides the sums by the total of the weights.
	Finish = Loop{Inputs: []Input("vs"), Calls: []Call{{"div", []int{0, 1}}}, Stores: []int{2}}
)

// AttentionLoops lists the loops above.
var AttentionLoops = []Loop{Top, Weigh, Rescale, Merge, Finish}
