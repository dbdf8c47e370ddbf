// What the library and a group's code agree on, on every device. The library compiles this file as C.
//
// `begin` gives the state its first values. `resume` fires the members one action at a time, at most to the end of the
// iteration under way. Both fill in a report, in which each port's cell holds its tokens or room before the call and
// the tokens moved after it. WHOLE says that no iteration is under way. From `resume`, LACKS is a mask of the
// ports that a member waits at, and STUCK is a member whose guards refuse its tokens, if there is one.
//
// `slice` runs the iterations [first, last) of a batch that starts from the state `start`. With `end`, it leaves there
// the state that follows. It gives the tokens written to each output in `counts`, and is true if it met a fault or a
// firing that no action takes, in which case the batch is void.
enum {
  CAL_REPORT_SITE,
  CAL_REPORT_VALUE,
  CAL_REPORT_LENGTH,
  CAL_REPORT_FIRED,
  CAL_REPORT_WHOLE,
  CAL_REPORT_LACKS,
  CAL_REPORT_STUCK,
  CAL_REPORT_PORTS
};
