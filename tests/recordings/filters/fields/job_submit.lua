-- Refuses every job with a list of what it sees, so that the message shows each field.
local job_fields = [[account array_inx assoc_qos begin_time comment contiguous core_spec cores_per_socket cpus_per_task
  cpus_per_tres default_account default_qos dependency exc_nodes features gres immediate licenses max_cpus max_nodes
  mem_per_tres min_cpus min_mem_per_cpu min_mem_per_node min_nodes name nice ntasks_per_core ntasks_per_gpu
  ntasks_per_node ntasks_per_socket num_tasks partition prefer pn_min_cpus pn_min_memory pn_min_tmp_disk priority qos
  req_nodes req_switch requeue reservation segment_size shared sockets_per_node threads_per_core time_limit time_min
  tres_per_job tres_per_node tres_per_socket tres_per_task user_name wait4switch het_job_offset site_factor reboot]]
local partition_fields = [[allow_accounts allow_groups allow_qos alternate default_time def_mem_per_cpu def_mem_per_node
  deny_accounts flag_default max_cpus_per_node max_mem_per_cpu max_mem_per_node max_nodes max_share max_time min_nodes
  name nodes priority_job_factor priority_tier qos state_up total_cpus total_nodes]]

local function describe(record, fields)
  local words = {}
  for field in fields:gmatch("%S+") do
    if record[field] ~= nil then
      words[#words + 1] = field .. "=" .. tostring(record[field])
    end
  end
  return table.concat(words, " ")
end

function slurm_job_submit(job, partitions, uid)
  if job.comment == "partitions" then
    slurm.log_user("%s", describe(partitions.cpu, partition_fields))
    slurm.log_user("%s", describe(partitions.gpu, partition_fields))
    return slurm.ESLURM_ACCESS_DENIED
  elseif job.comment == "fault" then
    return job.partition:upper()
  elseif job.comment == "nil" then
    job.partition = nil
  elseif job.comment == "number" then
    slurm.log_user("two\nlines %d %s", job.min_cpus, _VERSION)
    return 2051
  elseif job.comment == "odd" then
    return 1
  end
  slurm.log_user("%s", describe(job, job_fields))
  return slurm.ERROR
end

function slurm_job_modify(job, record, partitions, uid)
  return slurm.SUCCESS
end
