-- Changes jobs in the ways that sites do, and counts each user's submissions.
local submitted = {}

local function gpus(job)
  local asked = job.tres_per_node or job.tres_per_job or ""
  return tonumber(asked:match("gpu.*:(%d+)$"))
end

function slurm_job_submit(job, partitions, uid)
  submitted[uid] = (submitted[uid] or 0) + 1
  if submitted[uid] > 6 then
    slurm.log_user("user %d has sent %d jobs", job.user_id, submitted[uid])
    return slurm.ESLURM_ACCOUNTING_POLICY
  end
  if job.time_limit == slurm.NO_VAL then
    job.time_limit = 5
  end
  if gpus(job) then
    job.partition = "gpu"
    job.cpus_per_tres = "gres/gpu:2"
    job.min_mem_per_node = gpus(job) * 4000
  elseif job.time_limit > partitions.short.max_time then
    job.partition = "long"
  end
  if (job.min_mem_per_node or 0) > 16000 then
    slurm.log_user("moved for its " .. job.min_mem_per_node / 1024 .. " GB")
    job.features = "big"
  end
  if job.min_nodes ~= slurm.NO_VAL and job.min_nodes > 1 then
    job.shared = 0
  end
  if job.comment == "wide" then
    job.cpus_per_task = 3
    job.min_mem_per_cpu = 200
  elseif job.comment == "held" then
    job.priority = 0
  elseif job.comment == "late" then
    job.begin_time = os.time() + 100
  elseif job.comment == "avoid" then
    job.exc_nodes = "c[1-2]"
  elseif job.comment == "unknown" then
    job.features = "fpga"
  end
  return slurm.SUCCESS
end

function slurm_job_modify(job, record, partitions, uid)
  return slurm.SUCCESS
end
