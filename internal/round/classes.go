package round

// Unsolved lists the parts that this run has yet to solve, from the current one on.
func (r *Run) Unsolved() (parts []int) {
	for part := r.Part(); part < len(r.ledger.records); part++ {
		if !r.ledger.records[part].solved {
			parts = append(parts, part)
		}
	}
	return parts
}

// Classes returns each row's class, whichever part the shard is labelled for.
func (w *Worker) Classes() []float64 { return w.rows.Y }
