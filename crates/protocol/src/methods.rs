//! Every method of the protocol, each declared once.

use serde::{Deserialize, Serialize};

use crate::{declare::*, jsonrpc::RpcError, *};

client_requests! {$
    Initialize = "initialize" (InitializeParams) -> InitializeResponse;

    ThreadStart = "thread/start" (ThreadStartParams) -> ThreadOpenResponse;
    ThreadResume = "thread/resume" (ThreadResumeParams) -> ThreadResumeResponse;
    ThreadFork = "thread/fork" (ThreadForkParams) -> ThreadOpenResponse;
    CatchUp = "latigo/thread/catchUp" (CatchUpParams) -> CatchUpResponse;
    ThreadUnsubscribe = "thread/unsubscribe" (ThreadUnsubscribeParams) -> ThreadUnsubscribeResponse;
    ThreadRead = "thread/read" (ThreadReadParams) -> ThreadResponse;
    ThreadList = "thread/list" (ThreadListParams) -> Page<Thread>;
    ThreadLoadedList = "thread/loaded/list" (ThreadLoadedListParams) -> Page<ThreadId>;
    ThreadTurnsList = "thread/turns/list" (ThreadTurnsListParams) -> Page<Turn>;
    ThreadItemsList = "thread/items/list" (ThreadItemsListParams) -> Page<ThreadItemEntry>;
    ThreadSetName = "thread/name/set" (ThreadSetNameParams) -> Empty;
    ThreadMetadataUpdate = "thread/metadata/update" (ThreadMetadataUpdateParams) -> ThreadResponse;
    ThreadSettingsUpdate = "thread/settings/update" (ThreadSettingsUpdateParams) -> Empty;
    ThreadArchive = "thread/archive" (ThreadArchiveParams) -> Empty;
    ThreadUnarchive = "thread/unarchive" (ThreadUnarchiveParams) -> ThreadResponse;
    ThreadDelete = "thread/delete" (ThreadDeleteParams) -> Empty;
    ThreadRevert = "thread/revert" (ThreadRevertParams) -> ThreadRevertResponse;
    ThreadRollback = "thread/rollback" (ThreadRollbackParams) -> ThreadResponse;
    ThreadInjectItems = "thread/inject_items" (ThreadInjectItemsParams) -> Empty;
    ThreadCompactStart = "thread/compact/start" (ThreadCompactStartParams) -> Empty;
    ThreadShellCommand = "thread/shellCommand" (ThreadShellCommandParams) -> Empty;
    TerminalsList = "thread/backgroundTerminals/list" (TerminalsListParams) -> Page<BackgroundTerminal>;
    TerminalsTerminate = "thread/backgroundTerminals/terminate" (TerminalsTerminateParams) -> TerminalsTerminateResponse;
    TerminalsClean = "thread/backgroundTerminals/clean" (TerminalsCleanParams) -> Empty;

    TurnStart = "turn/start" (TurnStartParams) -> TurnStartResponse;
    TurnSteer = "turn/steer" (TurnSteerParams) -> TurnSteerResponse;
    TurnInterrupt = "turn/interrupt" (TurnInterruptParams) -> Empty;
    ReviewStart = "review/start" (ReviewStartParams) -> ReviewStartResponse;

    GoalSet = "thread/goal/set" (GoalSetParams) -> GoalSetResponse;
    GoalGet = "thread/goal/get" (GoalGetParams) -> GoalGetResponse;
    GoalClear = "thread/goal/clear" (GoalClearParams) -> GoalClearResponse;
    HooksList = "hooks/list" (HooksListParams) -> HooksListResponse;
    SkillsList = "skills/list" (SkillsListParams) -> SkillsListResponse;
    SkillsConfigWrite = "skills/config/write" (SkillsConfigWriteParams) -> SkillsConfigWriteResponse;
    SkillsExtraRootsSet = "skills/extraRoots/set" (SkillsExtraRootsSetParams) -> Empty;
    CollaborationModeList = "collaborationMode/list" (CollaborationModeListParams) -> CollaborationModeListResponse;

    McpServerStatusList = "mcpServerStatus/list" (ListMcpServerStatusParams) -> Page<McpServerStatus>;
    McpServerReload = "config/mcpServer/reload" (McpServerReloadParams) -> Empty;
    McpServerToolCall = "mcpServer/tool/call" (McpServerToolCallParams) -> McpServerToolCallResponse;
    McpResourceRead = "mcpServer/resource/read" (McpResourceReadParams) -> McpResourceReadResponse;
    McpServerOauthLogin = "mcpServer/oauth/login" (McpServerOauthLoginParams) -> McpServerOauthLoginResponse;

    ModelList = "model/list" (ModelListParams) -> Page<Model>;
    ModelProviderList = "modelProvider/list" (ModelProviderListParams) -> ModelProviderListResponse;

    AccountRead = "account/read" (GetAccountParams) -> GetAccountResponse;
    AccountLoginStart = "account/login/start" (LoginAccountParams) -> LoginAccountResponse;
    AccountLoginCancel = "account/login/cancel" (CancelLoginAccountParams) -> CancelLoginAccountResponse;
    AccountLogout = "account/logout" (LogoutAccountParams) -> Empty;
    AccountRateLimitsRead = "account/rateLimits/read" (GetAccountRateLimitsParams) -> GetAccountRateLimitsResponse;

    ConfigRead = "config/read" (ConfigReadParams) -> ConfigReadResponse;
    ConfigValueWrite = "config/value/write" (ConfigValueWriteParams) -> ConfigWriteResponse;
    ConfigBatchWrite = "config/batchWrite" (ConfigBatchWriteParams) -> ConfigWriteResponse;
    ConfigRequirementsRead = "configRequirements/read" (ConfigRequirementsReadParams) -> ConfigRequirementsReadResponse;
    PermissionProfileList = "permissionProfile/list" (PermissionProfileListParams) -> Page<PermissionProfileSummary>;
    ExperimentalFeatureList = "experimentalFeature/list" (ExperimentalFeatureListParams) -> Page<ExperimentalFeature>;
    TrustList = "latigo/trust/list" (TrustListParams) -> TrustListResponse;
    TrustGrant = "latigo/trust/grant" (TrustGrantParams) -> Empty;

    CommandExec = "command/exec" (CommandExecParams) -> CommandExecResponse;
    CommandExecWrite = "command/exec/write" (CommandExecWriteParams) -> Empty;
    CommandExecResize = "command/exec/resize" (CommandExecResizeParams) -> Empty;
    CommandExecTerminate = "command/exec/terminate" (CommandExecTerminateParams) -> Empty;

    FuzzyFileSearch = "fuzzyFileSearch" (FuzzyFileSearchParams) -> FuzzyFileSearchResponse;
    FsReadFile = "fs/readFile" (FsReadFileParams) -> FsReadFileResponse;
    FsWriteFile = "fs/writeFile" (FsWriteFileParams) -> Empty;
    FsCreateDirectory = "fs/createDirectory" (FsCreateDirectoryParams) -> Empty;
    FsCreateUniqueDirectory = "fs/createUniqueDirectory" (FsCreateUniqueDirectoryParams) -> FsCreateUniqueDirectoryResponse;
    FsGetMetadata = "fs/getMetadata" (FsGetMetadataParams) -> FsGetMetadataResponse;
    FsReadDirectory = "fs/readDirectory" (FsReadDirectoryParams) -> FsReadDirectoryResponse;
    FsRemove = "fs/remove" (FsRemoveParams) -> Empty;
    FsCopy = "fs/copy" (FsCopyParams) -> Empty;
    FsWatch = "fs/watch" (FsWatchParams) -> FsWatchResponse;
    FsUnwatch = "fs/unwatch" (FsUnwatchParams) -> Empty;
}

server_messages! {
    /// What the server can ask. The turn waits for the answer.
    ServerRequest {
        CommandApproval = "item/commandExecution/requestApproval" (CommandApprovalParams) -> ApprovalResponse;
        FileChangeApproval = "item/fileChange/requestApproval" (FileChangeApprovalParams) -> ApprovalResponse;
        PermissionsApproval = "item/permissions/requestApproval" (PermissionsApprovalParams) -> PermissionsResponse;
        UserInput = "item/tool/requestUserInput" (UserInputParams) -> UserInputResponse;
        DynamicToolCall = "item/tool/call" (DynamicToolCallParams) -> DynamicToolCallResponse;
        McpElicitation = "mcpServer/elicitation/request" (McpElicitationParams) -> McpElicitationResponse;
    }
}

server_messages! {
    /// What the server tells.
    ServerNotification {
        ThreadStarted = "thread/started" (ThreadStartedNotification);
        ThreadStatusChanged = "thread/status/changed" (ThreadStatusChangedNotification);
        ThreadNameUpdated = "thread/name/updated" (ThreadNameUpdatedNotification);
        ThreadSettingsUpdated = "thread/settings/updated" (ThreadSettingsUpdatedNotification);
        ThreadArchived = "thread/archived" (ThreadNotification);
        ThreadUnarchived = "thread/unarchived" (ThreadNotification);
        ThreadReverted = "thread/reverted" (ThreadRevertedNotification);
        ThreadDeleted = "thread/deleted" (ThreadNotification);
        ThreadClosed = "thread/closed" (ThreadNotification);
        GoalUpdated = "thread/goal/updated" (GoalUpdatedNotification);
        GoalCleared = "thread/goal/cleared" (ThreadNotification);
        TokenUsageUpdated = "thread/tokenUsage/updated" (TokenUsageNotification);

        TurnStarted = "turn/started" (TurnNotification);
        TurnCompleted = "turn/completed" (TurnNotification);
        TurnDiffUpdated = "turn/diff/updated" (TurnDiffNotification);
        TurnPlanUpdated = "turn/plan/updated" (TurnPlanNotification);

        ItemStarted = "item/started" (ItemStartedNotification);
        ItemCompleted = "item/completed" (ItemCompletedNotification);
        AgentMessageDelta = "item/agentMessage/delta" (DeltaNotification);
        ReasoningSummaryDelta = "item/reasoning/summaryTextDelta" (DeltaNotification);
        ReasoningTextDelta = "item/reasoning/textDelta" (DeltaNotification);
        ReasoningSummaryPartAdded = "item/reasoning/summaryPartAdded" (SummaryPartAddedNotification);
        CommandOutputDelta = "item/commandExecution/outputDelta" (DeltaNotification);
        TerminalInteraction = "item/commandExecution/terminalInteraction" (TerminalInteractionNotification);
        HookStarted = "hook/started" (HookNotification);
        HookCompleted = "hook/completed" (HookNotification);

        McpToolCallProgress = "item/mcpToolCall/progress" (McpToolCallProgressNotification);
        McpServerStatusUpdated = "mcpServer/startupStatus/updated" (McpServerStatusUpdatedNotification);
        McpServerOauthLoginCompleted = "mcpServer/oauthLogin/completed" (McpServerOauthLoginCompletedNotification);

        AccountLoginCompleted = "account/login/completed" (AccountLoginCompletedNotification);
        AccountUpdated = "account/updated" (AccountUpdatedNotification);
        SkillsChanged = "skills/changed" (Empty);
        ConfigWarning = "configWarning" (ConfigWarningNotification);

        ServerRequestResolved = "serverRequest/resolved" (ServerRequestResolvedNotification);
        Error = "error" (ErrorNotification);
        Warning = "warning" (WarningNotification);
        CommandExecOutputDelta = "command/exec/outputDelta" (CommandExecOutputDeltaNotification);
        FsChanged = "fs/changed" (FsChangedNotification);
        ConnectionChanged = "latigo/connection" (ConnectionNotification);
    }
}

impl ServerRequest {
    /// What a thread with this request open is waiting on. A client's tool is not the user, so it sets no flag.
    pub fn waits_on(&self) -> Option<ActiveFlag> {
        match self {
            Self::DynamicToolCall(_) => None,
            Self::UserInput(_) => Some(ActiveFlag::WaitingOnUserInput),
            _ => Some(ActiveFlag::WaitingOnApproval),
        }
    }
}
