# Which back ends a build has, and which device its actions run on. build.sh sources this.

declare -A device_targets=([cpu]=CPU [all]=CPU [gpu]=GPU [ascend]=Ascend [musa]=MUSA [mncore]=MN-Core)

# Sets $back_ends to every back end beside the CPU's that can be built here.
choose_all_back_ends() {
  back_ends=()
  if find_toolkit; then
    back_ends+=(gpu)
  else
    say "Leaving out the back end for NVIDIA's GPUs: it needs the CUDA Toolkit, and there is no nvcc"
  fi
  local name
  for name in ascend musa mncore; do
    if [[ -d $root/device/$name ]]; then
      back_ends+=("$name")
    else
      say "Leaving out the $name back end: these sources have no device/$name"
    fi
  done
}

# Sets $device, $back_ends, their CMake options in $back_end_options, and $gpu to ON or OFF.
choose_back_ends() {
  # Tests and linters need no device.
  [[ -n $target || $asan == ON || ($action != test && $action != lint) ]] || target=all
  device=${device_targets[${target:-cpu}]}
  [[ $action != test-external || $device == CPU ]] || fail "--test-external runs only on the CPU"
  [[ $action != benchmark || $device == [CG]PU ]] ||
    fail "--benchmark runs only on the CPU and on NVIDIA's GPUs"
  [[ $action != benchmark || ! ${arguments[0]-} =~ ^--(scaling|generation)$ || $device == CPU ]] ||
    fail "${arguments[0]} runs only on the CPU"

  case ${target:-cpu} in
    cpu) back_ends=() ;;
    all) choose_all_back_ends ;;
    gpu) back_ends=(gpu) ;;
    *)
      [[ -d $root/device/$target ]] || fail "-e $target: these sources have no device/$target"
      back_ends=("$target")
      ;;
  esac
  # Its tests need PyTorch, and there is nothing to compile.
  [[ $action != test-external || -n $target ]] || back_ends=(mncore)

  back_end_options=()
  local name
  for name in gpu ascend musa mncore; do
    back_end_options+=("MINDCORE_WITH_${name^^}=$(on_if_chosen "$name")")
  done
  gpu=$(on_if_chosen gpu)
  [[ $gpu == OFF ]] || require_toolkit
}

on_if_chosen() { if [[ " ${back_ends[*]} " == *" $1 "* ]]; then echo ON; else echo OFF; fi; }
