package round

// A Condition returns why a method cannot handle a job, as the end of the sentence "method NAME ...", or ""
// if it can.
type Condition func(*Spec) string

// Needs returns the condition that all of these hold.
func Needs(conditions ...Condition) Condition {
	return func(s *Spec) string {
		for _, condition := range conditions {
			if reason := condition(s); reason != "" {
				return reason
			}
		}
		return ""
	}
}

// RefuseIf returns the reason if the job is refused, and otherwise "".
func RefuseIf(refused bool, reason string) string {
	if refused {
		return reason
	}
	return ""
}

// OwnStep is the condition of a method that takes no step size from the user.
func OwnStep(s *Spec) string {
	return RefuseIf(s.Step > 0 || s.TheoryStep, "chooses its own steps, and takes no --step")
}
