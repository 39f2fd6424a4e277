// Lets `gpuprof run` distinguish a signal to the whole process group, as a
// terminal, mpirun and Slurm send, from a signal to gpuprof alone. A group
// signal must not be forwarded: the program has it already, and often takes a
// second one to mean "abort now".
#ifndef GPUPROF_LIB_TOOLS_RUN_SIGNAL_PROBE_H_
#define GPUPROF_LIB_TOOLS_RUN_SIGNAL_PROBE_H_

#include <sys/types.h>

namespace gpuprof::run {

// An idle child process in the same process group. A signal does not say who
// else received it, but a signal that the probe received too was sent to the
// group. Construct the probe while all signals are blocked, so that it inherits
// that mask.
class SignalProbe {
 public:
  SignalProbe();
  SignalProbe(const SignalProbe&) = delete;
  SignalProbe& operator=(const SignalProbe&) = delete;
  ~SignalProbe();

  // Whether the probe received this signal too. May block for 20 ms. Returns
  // false if the probe has died.
  [[nodiscard]] bool AlsoReceived(int signo) const;

 private:
  pid_t pid_ = -1;
  int socket_ = -1;
};

}  // namespace gpuprof::run

#endif  // GPUPROF_LIB_TOOLS_RUN_SIGNAL_PROBE_H_
