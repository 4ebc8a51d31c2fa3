;;; Starts the template that is named on the command line, and prints what dap-mode shows at the stop.

(defvar stopped-frame nil)
(add-hook 'dap-stack-frame-changed-hook
          (lambda (session) (setq stopped-frame (and session (dap--debug-session-active-frame session)))))

(dap-debug (copy-tree (cdr (assoc (pop command-line-args-left) dap-debug-template-configurations))))
(while (not stopped-frame)
  (accept-process-output nil 0.05))

(let ((session (dap--cur-session)))
  (dolist (frame (gethash (dap--debug-session-thread-id session)
                          (dap--debug-session-thread-stack-frames session)))
    (princ (format "frame %s %d\n" (gethash "name" frame) (gethash "line" frame))))
  (with-current-buffer (window-buffer)
    (princ (format "opened %s %d\n" (buffer-name) (line-number-at-pos))))
  (dap-disconnect session))
