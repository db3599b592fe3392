//! The cluster-wide keys without effect on scheduling, of present and past releases.

pub(super) const CLUSTER: &str = "\
    AccountingStorageBackupHost AccountingStorageExternalHost AccountingStorageHost AccountingStorageLoc \
    AccountingStorageParameters AccountingStoragePass AccountingStoragePort AccountingStorageUser \
    AccountingStoreFlags AccountingStoreJobComment AcctGatherEnergyType AcctGatherFilesystemType \
    AcctGatherInfinibandType AcctGatherInterconnectType AcctGatherNodeFreq AcctGatherProfileType AuthAltParameters \
    AuthAltTypes AuthInfo AuthType BackupAddr BackupController BatchStartTimeout BcastExclude BcastParameters \
    BurstBufferParameters CacheGroups CertgenParameters CertgenType CertmgrParameters CertmgrType CheckpointType \
    ChosLoc CliFilterParameters CommunicationParameters ControlAddr ControlMachine CoreSpecPlugin CpuFreqDef \
    CpuFreqGovernors CredType CryptoType DataParserParameters DebugFlags DefaultStorageHost DefaultStorageLoc \
    DefaultStoragePass DefaultStoragePort DefaultStorageType DefaultStorageUser DisableRootJobs EioTimeout \
    EpilogMsgTime EpilogTimeout ExtSensorsFreq ExtSensorsType FastSchedule FirstJobId FrontendName GetEnvTimeout \
    GpuFreqDef GroupUpdateForce GroupUpdateTime HashPlugin HealthCheckInterval HealthCheckNodeState \
    HealthCheckProgram HealthCheckTimeout HttpParserType InactiveLimit InteractiveStepOptions JobAcctGatherFrequency \
    JobAcctGatherParams JobAcctGatherType JobCheckpointDir JobCompHost JobCompLoc JobCompParams JobCompPass \
    JobCompPassScript JobCompPort JobCompType JobCompUser JobContainerType JobCredentialPrivateKey \
    JobCredentialPublicCertificate JobFileAppend KeepAliveTime KillOnBadExit LaunchParameters LaunchType Layouts \
    LicenseParameters LogTimeFormat MailDomain MailProg MaxBatchRequeue MaxDBDMsgs MaxJobId MaxNodeCount \
    MaxStepCount MaxTasksPerNode MemLimitEnforce MetricsAuthUsers MetricsParameters MetricsType MpiDefault MpiParams \
    MsgAggregationParams NamespaceType PluginDir PlugStackConfig PowerAction PowerParameters PowerPlugin \
    PrEpParameters PrEpPlugins PriorityParameters PrioritySiteFactorParameters PrivateData ProctrackType \
    PrologEpilogTimeout PrologFlags PrologTimeout PropagatePrioProcess PropagateResourceLimits \
    PropagateResourceLimitsExcept RebootProgram ReconfigFlags ResumeFailProgram ResvEpilog ResvProlog \
    ReturnToService RoutePlugin SallocDefaultCommand SbcastParameters SchedulerAuth SchedulerPort \
    SchedulerRootFilter ScronParameters SlurmctldAddr SlurmctldDebug SlurmctldHost SlurmctldHttpAuthParameters \
    SlurmctldLogFile SlurmctldPidFile SlurmctldPort SlurmctldPrimaryOffProg SlurmctldPrimaryOnProg \
    SlurmctldSyslogDebug SlurmctldTimeout SlurmdDebug SlurmdHttpAuthParameters SlurmdLogFile SlurmdParameters \
    SlurmdPidFile SlurmdPlugstack SlurmdPort SlurmdSpoolDir SlurmdSyslogDebug SlurmdUser SlurmSchedLogFile \
    SlurmSchedLogLevel SlurmUser SrunEpilog SrunPortRange SrunProlog StateSaveLocation SwitchParameters SwitchType \
    TaskEpilog TaskPlugin TaskPluginParam TaskProlog TCPTimeout TLSParameters TLSType TmpFS TrackWCKey TreeWidth \
    UnkillableStepProgram UnkillableStepTimeout UrlParserType UsePAM VSizeFactor WaitTime X11Parameters";
